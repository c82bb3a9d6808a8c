#pragma once

#include <span>
#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

/// One sweep's time for each value of the label, and that time over the winner's.
std::string side_by_side_charts_html(const SideBySide& sides,
                                     std::span<const SideBySideCase> sweep);

/// One sweep's confirmed gain over the default, and each algorithm's speed against the default's.
std::string tuning_charts_html(std::span<const TunedCase* const> sweep);

}  // namespace collbench
