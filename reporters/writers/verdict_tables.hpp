#pragma once

#include <string>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"
#include "reporters/writers/table_units.hpp"

namespace collbench {

// Each is empty when the report has nothing for it.

/// Each sweep's peak against its ceiling, and how that was derived.
Table ceiling_table(const Report& report, TableUnits units);

/// What each rule required and what was measured.
Table expectation_table(const Report& report, TableUnits units);

/// The NUMA nodes of each rank's CPUs, GPU and adapter. Hosts that are alike share their rows.
Table affinity_table(const Report& report);

/// Its subject, then what was required, what was measured and the margin.
Row expectation_row(const ExpectationResult& expectation, TableUnits units);

/// A long run's speed over time, in SVG.
std::string timeline_html(const Report& report);

}  // namespace collbench
