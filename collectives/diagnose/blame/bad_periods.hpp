#pragma once

#include <chrono>

#include "collectives/diagnose/blame/faults.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// For a fault that comes and goes, adds to the evidence when each of its bad periods began and
/// ended. A period lasts until a round in which all the part's samples are good.
void add_bad_periods(Finding& finding, const Fault& fault,
                     std::chrono::system_clock::time_point started_at);

}  // namespace collbench
