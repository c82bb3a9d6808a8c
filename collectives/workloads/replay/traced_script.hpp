#pragma once

#include "collectives/results/job_log.hpp"
#include "collectives/workloads/replay/script.hpp"

namespace collbench {

/// One step of a real job, from its profiler traces or flight recorder dumps. Throws UsageError.
Script traced_script(JobFiles files);

}  // namespace collbench
