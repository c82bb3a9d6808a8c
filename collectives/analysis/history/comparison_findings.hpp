#pragma once

#include <vector>

#include "collectives/analysis/history/baselines.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// The regressions, and how far the verdict can be trusted.
std::vector<Finding> comparison_findings(const Comparison& comparison,
                                         const BaselineChoice& choice);

/// Says why a run that failed by itself was not compared.
Finding not_compared(const UsageError& error);

/// Whether it is one of the above.
bool is_comparison_finding(const Finding& finding);

}  // namespace collbench
