#pragma once

#include <cstddef>
#include <vector>

namespace collbench::simulation {

/// The max-min fair rate of each flow: none could get more unless one that has no more got less.
/// A flow is the links that it crosses, as indices into `capacities`. One with no link gets 0.
std::vector<double> fair_rates(std::vector<double> capacities,
                               const std::vector<std::vector<std::size_t>>& flows);

}  // namespace collbench::simulation
