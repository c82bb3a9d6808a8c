#pragma once

#include <algorithm>
#include <vector>

#include "collectives/core/statistics.hpp"

namespace collbench {

inline constexpr double kWidestThreshold = 0.6;

/// The threshold, widened when comparable figures (as shares of the expected one) scatter too much
/// for it. No fault makes anything faster, so the scatter above the expected figure is all noise.
inline double threshold_above_noise(std::vector<double> shares, double threshold) {
  const double scatter = upper_quantile(std::move(shares), 0.8) - 1;
  return std::max(threshold, std::min(2.5 * scatter, kWidestThreshold));
}

}  // namespace collbench
