#pragma once

#include "collectives/diagnose/blame/faults.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// What a test shows besides its faults: slower tiers and rails, hosts that are not where the
/// topology says, and bad samples that no fault explains.
std::vector<Finding> remarks_on(const Assessment& assessment);

/// Empty if no round had random partners.
std::optional<Bisection> bisection_of(const Assessment& assessment,
                                      std::span<const PairMeasurement> rows);

}  // namespace collbench
