#pragma once

#include <set>
#include <span>
#include <string>

#include "collectives/analysis/history/baselines.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// Compares each case of the report with the baselines: fills `report.comparison` and appends
/// findings, and leaves the status to `set_status`. Throws UsageError when they cannot be compared.
void compare_with_baselines(Report& report, const Baselines& baselines);

/// The same for one or more launches that have ended: their merged report, with its status. A
/// launch that failed keeps its exit code, even when it cannot be compared.
Report compare_launches(std::span<const Report> fresh, const Baselines& baselines);

/// The cases that may fail if they stay so slow, and the sizes next to them, which show what the
/// machine is doing meanwhile. Throws UsageError likewise.
std::set<std::string> cases_to_retest(const Report& report, const Baselines& baselines);

}  // namespace collbench
