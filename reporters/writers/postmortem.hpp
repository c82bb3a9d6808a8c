#pragma once

#include <string>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"
#include "reporters/writers/table_units.hpp"

namespace collbench {

/// The parts of the verdict's summary: the culprits, who waits, what was read, and the hosts to
/// drain.
std::vector<std::string> describe_postmortem(const Report& report);

/// Who waits for whom, and what profiler traces show of communication.
std::vector<Table> postmortem_tables(const Report& report, TableUnits units);

/// The job's groups, each with its ranks marked by their part in a hang.
std::string job_groups_html(const Report& report);

}  // namespace collbench
