#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"
#include "reporters/writers/table_units.hpp"

namespace collbench {

/// Each report's verdict, under a title that counts those that did not pass.
Table overview_table(std::span<const Report> reports);
Tone overview_tone(std::span<const Report> reports);

/// The run, its settings and its environment.
Table run_table(const Report& report);

// A table with nothing to say is left out, and one that is cut to `most_rows` says so.

/// What `postmortem` found, the training patterns, the shape of each sweep, NUMA nodes, ceilings,
/// expectations, and what tuning found.
std::vector<Table> conclusion_tables(const Report& report, std::size_t most_rows, TableUnits units);

/// The worst cases, the improvements, what is missing or new, and what changed around them.
std::vector<Table> comparison_tables(const Report& report, std::size_t most_rows, TableUnits units);

// For the summary format.

/// A row for each training pattern.
Table fastest_strategies_table(const Report& report);
/// The baselines, the cases that changed, and what changed around them.
std::vector<Table> brief_comparison_tables(const Report& report);

}  // namespace collbench
