#pragma once

#include <span>

#include "collectives/results/conclusions.hpp"
#include "collectives/results/result.hpp"

namespace collbench {

/// The shape of each sweep of two or more sizes, and the best strategy of each training pattern
/// that ran two or more. Results that are wrong or were not measured take no part.
Conclusions draw_conclusions(std::span<const Result> results);

}  // namespace collbench
