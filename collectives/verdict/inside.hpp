#pragma once

#include <span>
#include <vector>

#include "collectives/results/diagnosis.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// A collective among all the ranks of one host is kept as a pair of that host with itself.
inline bool is_inside_host(const PairMeasurement& measurement) {
  return !measurement.from_rank && measurement.from == measurement.to;
}

/// The hosts whose own collective is wrong, or always slower than that of hosts like them. A slow
/// one is only a warning while it awaits its two retests.
std::vector<Finding> compare_insides(std::span<const PairMeasurement> measurements,
                                     double threshold);

}  // namespace collbench
