#pragma once

#include <vector>

#include "collectives/analysis/hangs/job_calls.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// The ranks that the others wait for step after step, or a note on why the traces cannot tell.
std::vector<Finding> find_stragglers(const JobCalls& job);

}  // namespace collbench
