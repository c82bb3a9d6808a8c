#pragma once

#include <span>
#include <vector>

#include "collectives/results/diagnosis.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// The hosts whose own collective is wrong, or always slower than that of hosts like them. A slow
/// one is only a warning while it awaits its two retests.
std::vector<Finding> compare_insides(std::span<const PairMeasurement> measurements,
                                     double threshold);

}  // namespace collbench
