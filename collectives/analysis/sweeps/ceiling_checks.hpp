#pragma once

#include <span>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// For each collective and layout, the sweep with the highest share of its ceiling. Those that have
/// no ceiling are left out, and so are those whose sizes are too small to explain a low share.
std::vector<const SweepCeiling*> best_judged_sweeps(std::span<const SweepCeiling> sweeps);

/// A warning for each layout on which a collective stays under half of its ceiling. It is a note
/// when another collective shows that the layout's links are sound.
std::vector<Finding> check_ceilings(const Report& report);

}  // namespace collbench
