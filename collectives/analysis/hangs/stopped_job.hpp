#pragma once

#include "collectives/analysis/hangs/job_calls.hpp"
#include "collectives/results/job_log.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// Decides from a job's dumps and logs whether it has stopped, and why. Adds the findings, without
/// their hosts, and the waits to a report that has its `postmortem` and its world size. Returns
/// the calls that it used.
JobCalls examine_stop(JobFiles& files, Report& report);

}  // namespace collbench
