#pragma once

#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// A finding for each fault of the hosts' GPUs, and of the adapters that their ranks use. A link
/// that is worse than those of the same model is an error; one that is merely under its own
/// maximum, like all the others, is a warning.
std::vector<Finding> check_hardware(const Report& report);

/// Whether `check_hardware` makes findings like it.
bool is_about_hardware(const Finding& finding);

/// Gives each finding of a slow, wrong or hung rank the hardware's faults that may explain it, as
/// `likely_causes` in its evidence.
void add_likely_causes(Report& report);

}  // namespace collbench
