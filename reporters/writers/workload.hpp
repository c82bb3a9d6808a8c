#pragma once

#include <string>
#include <vector>

#include "collectives/results/workload_summary.hpp"
#include "reporters/writers/table.hpp"
#include "reporters/writers/table_units.hpp"

namespace collbench {

/// For the verdict line: "a step takes 1.24 s".
std::string describe_step(const WorkloadSummary& workload);

/// The step and its assumptions, its groups, its calls, and the slowest groups.
std::vector<Table> workload_tables(const WorkloadSummary& workload, TableUnits units);
/// The same without the calls, and with only the groups that are clearly slower.
std::vector<Table> brief_workload_tables(const WorkloadSummary& workload);

/// Empty if there is no timeline.
std::string workload_timeline_html(const WorkloadSummary& workload);

}  // namespace collbench
