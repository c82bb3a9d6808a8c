#pragma once

#include <span>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// What differs between the new run's environment and the latest baseline's. What one of them does
/// not record, and what differs in every launch, is no change.
std::vector<EnvironmentChange> environment_changes(const Report& fresh,
                                                   std::span<const Report* const> baselines);

}  // namespace collbench
