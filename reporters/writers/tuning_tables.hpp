#pragma once

#include <vector>

#include "collectives/results/tuning.hpp"
#include "reporters/writers/table.hpp"
#include "reporters/writers/table_units.hpp"

namespace collbench {

/// The cases of each sweep, in the order in which they ran.
std::vector<std::vector<const TunedCase*>> sweeps_of(const Tuning& tuning);

/// The algorithms of each sweep, then the recommendations and how to use them.
std::vector<Table> tuning_tables(const Tuning& tuning, TableUnits units);
/// The last two alone.
std::vector<Table> recommendation_tables(const Tuning& tuning, TableUnits units);

}  // namespace collbench
