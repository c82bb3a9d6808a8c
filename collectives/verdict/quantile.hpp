#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

namespace collbench {

/// The value with this share of the others under it; of two candidates, the higher. 0 if empty.
inline double upper_quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const double position = std::ceil(share * static_cast<double>(values.size() - 1));
  const auto chosen = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

/// Faults only make things slower, so an even count is decided for the faster half.
inline double upper_median(std::vector<double> values) {
  return upper_quantile(std::move(values), 0.5);
}

/// The threshold, widened when comparable figures (as shares of the expected one) scatter too much
/// for it. No fault makes anything faster, so the scatter above the expected figure is all noise.
inline double threshold_above_noise(std::vector<double> shares, double threshold) {
  constexpr double kWidest = 0.6;
  const double scatter = upper_quantile(std::move(shares), 0.8) - 1;
  return std::max(threshold, std::min(2.5 * scatter, kWidest));
}

}  // namespace collbench
