#pragma once

#include <span>

#include "collectives/results/report.hpp"

namespace collbench {

inline constexpr double kDefaultThreshold = 0.1;

/// Compares each case of the report with the baselines: fills `report.comparison` and appends
/// findings, and leaves the status to `set_status`. The threshold is a fraction of the baseline's
/// time. Throws UsageError when they cannot be compared.
void compare_with_baselines(Report& report, std::span<const Report> baselines, double threshold);

/// The same for one or more launches that have ended: their merged report, with its status. A
/// launch that failed keeps its exit code, even when it cannot be compared.
Report compare_launches(std::span<const Report> fresh, std::span<const Report> baselines,
                        double threshold);

}  // namespace collbench
