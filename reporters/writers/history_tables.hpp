#pragma once

#include <span>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"
#include "reporters/writers/table_units.hpp"

namespace collbench {

struct Trend {
  const Report* report = nullptr;  // the run at which it began
  const Finding* finding = nullptr;
};

/// The steps and drifts of all reports: the slowdowns that last, then the rest, the latest first.
std::vector<Trend> trends_of(std::span<const Report> reports);

/// When the earliest slowdown that lasts began: a day, or else the run's name.
std::optional<std::string> slower_since(std::span<const Report> reports);

/// What changed from run to run, the latest first. It has no rows if nothing did.
Table environment_table(std::span<const Report> reports);

/// Null unless the reports were set side by side.
const SideBySide* side_by_side_of(std::span<const Report> reports);

/// The cases of each sweep.
std::vector<std::span<const SideBySideCase>> sweeps_of(const SideBySide& sides);

/// The winner at each size of one sweep, and where it changes.
Table side_by_side_table(const SideBySide& sides, std::span<const SideBySideCase> sweep,
                         TableUnits units);

/// A row for each sweep: who wins at its smallest and at its largest size.
Table winners_table(const SideBySide& sides);

}  // namespace collbench
