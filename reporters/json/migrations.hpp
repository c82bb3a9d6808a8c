#pragma once

#include "collectives/results/report.hpp"

namespace collbench {

/// Brings a report that an earlier release saved up to date.
void migrate(Report& report);

}  // namespace collbench
