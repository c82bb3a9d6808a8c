#pragma once

#include <optional>
#include <span>

#include "collectives/reference/inspection.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// The one cause that fits what all ranks of a group saw, if any saw a fault. `inspections` and
/// `world_ranks` are in the order of the group. A rank is named only when no other would fit.
std::optional<Finding> blame(std::span<const Inspection> inspections,
                             std::span<const int> world_ranks);

}  // namespace collbench
