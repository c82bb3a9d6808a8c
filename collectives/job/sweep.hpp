#pragma once

#include <optional>

#include "collectives/job/job.hpp"

namespace collbench {

/// Measures the plan's cases and adds their rows to the report: once, or in passes for a duration.
void measure_plan(Job& job, const Plan& plan, std::optional<Seconds> duration);

}  // namespace collbench
