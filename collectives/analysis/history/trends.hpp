#pragma once

#include <span>

#include "collectives/results/report.hpp"

namespace collbench {

/// Sorts the reports into series of like runs, and gives each its `history`. A step or a drift
/// becomes a finding of the run at which it began. No status changes.
void add_histories(std::span<Report> reports);

}  // namespace collbench
