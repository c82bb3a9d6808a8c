#pragma once

#include <span>
#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

/// Groups the runs by the value of a label, and compares the groups case by case. Where no run has
/// that label, the name may also be "backend", "world_size", a library or a variable. Throws
/// UsageError unless two groups have a case in common, or if the rank count differs too. A value
/// that gave wrong data never wins, and its name says so, as it says the backend if there are
/// several.
SideBySide set_side_by_side(std::span<const Report> reports, const std::string& label);

}  // namespace collbench
