#pragma once

#include "collectives/analysis/hangs/job_calls.hpp"
#include "collectives/results/postmortem.hpp"

namespace collbench {

/// Fills in each collective's bandwidth, and the communication that compute does not hide, from
/// profiler traces.
void measure_communication(const JobCalls& job, Postmortem& postmortem);

}  // namespace collbench
