#pragma once

#include <optional>
#include <string>

#include "collectives/workloads/plan/plan.hpp"

namespace collbench {

/// The plan's cases with the memory that their buffers take per rank, as a table or as JSON.
/// `duration` is an estimate, if there is one.
std::string describe_plan(const Plan& plan, const Cluster& cluster, std::string_view backend,
                          bool as_json, std::optional<Seconds> duration);

}  // namespace collbench
