#pragma once

#include <span>
#include <vector>

#include "collectives/analysis/history/baselines.hpp"
#include "collectives/analysis/history/verdicts.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// One finding for the cases that slowed down at one run. The new launches end `runs`.
std::vector<Finding> regression_findings(std::span<const Judgement> judgements, const Runs& runs,
                                         std::size_t new_launches);

/// How far the verdict can be trusted.
std::vector<Finding> limits_of_comparison(const Comparison& comparison,
                                          std::span<const Report> fresh,
                                          const BaselineChoice& choice);

/// Removes the findings that came from other runs, and returns how many of them were errors.
std::size_t remove_comparison_findings(std::vector<Finding>& findings);

}  // namespace collbench
