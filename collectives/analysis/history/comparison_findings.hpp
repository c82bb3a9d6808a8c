#pragma once

#include <span>
#include <vector>

#include "collectives/analysis/history/baselines.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// The regressions, and how far the verdict can be trusted.
std::vector<Finding> comparison_findings(const Comparison& comparison,
                                         std::span<const Report> fresh,
                                         const BaselineChoice& choice);

/// Removes the findings that came from this comparison.
void remove_comparison_findings(std::vector<Finding>& findings);

}  // namespace collbench
