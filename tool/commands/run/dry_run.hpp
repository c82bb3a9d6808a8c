#pragma once

#include <optional>
#include <string>

#include "collectives/workloads/plan/plan.hpp"
#include "reporters/formats.hpp"

namespace collbench {

/// The plan's cases with the memory that their buffers take per rank, as a table or as JSON.
/// The summary format gives only the totals. `duration` is an estimate, if there is one.
std::string describe_plan(const Plan& plan, const Cluster& cluster, std::string_view backend,
                          const Format* format, std::optional<Seconds> duration);

}  // namespace collbench
