#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

namespace collbench {

/// Of an even count, the mean of the two in the middle. 0 if empty.
inline double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

/// The value with this share of the others under it; of two candidates, the higher. 0 if empty.
inline double upper_quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const double position = std::ceil(share * static_cast<double>(values.size() - 1));
  const auto chosen = values.begin() + static_cast<std::ptrdiff_t>(position);
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

/// For speeds: faults only make things slower, so an even count is decided for the faster half.
inline double upper_median(std::vector<double> values) {
  return upper_quantile(std::move(values), 0.5);
}

}  // namespace collbench
