#pragma once

#include <span>
#include <vector>

#include "collectives/results/finding.hpp"
#include "collectives/results/result.hpp"

namespace collbench {

/// A warning for each size sweep in which bandwidth collapses as size grows, or a message is much
/// slower than a larger one.
std::vector<Finding> find_cliffs(std::span<const Result> results);

}  // namespace collbench
