#pragma once

#include <vector>

#include "collectives/analysis/hangs/job_calls.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

struct Mismatches {
  std::vector<Finding> findings;
  /// Some rank stopped in one of these groups. Calls of equal size can differ and still finish.
  bool explain_stop = false;
};

/// The first call of each group in which the members differ in collective, size or type.
Mismatches find_mismatches(const JobCalls& job);

}  // namespace collbench
