#pragma once

#include <cstddef>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"
#include "reporters/writers/table_units.hpp"

namespace collbench {

/// A diagnosis by leaf switch, by rail, and for the fabric as a whole. A table with nothing to
/// compare is left out. One that is cut to `most_rows` starts with the rows that findings name.
std::vector<Table> fabric_tables(const Report& report, std::size_t most_rows, TableUnits units);

/// The speed of the pairs and of the whole fabric, in a few sentences.
Table pair_overview(const Report& report);

}  // namespace collbench
