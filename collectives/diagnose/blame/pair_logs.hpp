#pragma once

#include <span>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

struct LoggedPairs {
  std::vector<PairMeasurement> pairs;
  std::vector<Finding> findings;  // what died, and what could not be used
};

/// One measurement for each sweep of each run on two hosts (or inside one). Only those with the
/// same collective, type, size and rank count share a `test`.
LoggedPairs pairs_in_logs(std::span<const Report> logs);

}  // namespace collbench
