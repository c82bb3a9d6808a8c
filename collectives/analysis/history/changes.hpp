#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// What differs between a run's environment and that of the last of the earlier runs, which are
/// oldest first. What one of them does not record is no change, nor is a variable or a fact that
/// differs in every launch.
std::vector<EnvironmentChange> environment_changes(const Report& run,
                                                   std::span<const Report* const> earlier);

/// The same for each run of a series. What changes in many of them, such as the hosts that a
/// scheduler hands out, is left out too.
std::vector<std::vector<EnvironmentChange>> changes_from_run_to_run(
    std::span<const Report* const> runs);

/// The latest of the runs that has such a change.
std::optional<std::size_t> latest_change(std::span<const Report* const> runs);

/// Adds `environment_changed`, and the `changes` in words.
void add_changes(Evidence& evidence, std::span<const EnvironmentChange> changes);

}  // namespace collbench
