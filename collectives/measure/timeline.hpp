#pragma once

#include <vector>

#include "collectives/core/units.hpp"
#include "collectives/results/verdicts.hpp"

namespace collbench {

/// Adds one case to a long run's timeline, whose points are joined in pairs when they get too many.
void add_to_timeline(std::vector<TimelinePoint>& timeline, Seconds elapsed, double speed,
                     bool is_wrong);

}  // namespace collbench
