#pragma once

#include <string>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"
#include "reporters/writers/table_units.hpp"

namespace collbench {

// A table of results is one size sweep, with its strategies side by side.

/// The same in every report.
std::string table_id(const Result& result);

/// "all_reduce sum float32, out of place, node (8 ranks)".
std::string table_title(const Result& result);
/// The title, notes and columns of a table that starts with this result.
Table empty_table(const Report& report, const Result& result, TableUnits units);
/// A reason is given once, and not again when `above` has the same. That may be null.
Row result_row(const Report& report, const Result& result, const Result* above, TableUnits units);

/// The results of each table, in the order in which the tables first appear.
std::vector<std::vector<const Result*>> results_by_table(const Report& report);
/// The same, but with the tables that hold a failure first.
std::vector<std::vector<const Result*>> results_with_failures_first(const Report& report);
Table result_table(const Report& report, const std::vector<const Result*>& results,
                   TableUnits units);

}  // namespace collbench
