#pragma once

#include <span>

#include "collectives/results/conclusions.hpp"
#include "collectives/results/result.hpp"

namespace collbench {

/// The shape of each sweep of two or more sizes, and the best strategy of each training pattern
/// that ran two or more. Results that are wrong or were not measured take no part.
Conclusions draw_conclusions(std::span<const Result> results);

/// The pattern's fastest strategy, and those whose 95% intervals overlap its own. Only if that is
/// one strategy may it be called the best.
std::vector<StrategyTime> fastest_strategies(const PatternSummary& pattern,
                                             std::span<const Result> results);

}  // namespace collbench
