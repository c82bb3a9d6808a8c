#pragma once

#include <algorithm>
#include <vector>

#include "collectives/core/statistics.hpp"

namespace collbench {

/// The smallest of the values that is not under their quantile; 0 if there are none. A speed
/// between a healthy and a faulty one would be neither, so blame compares with a measured one.
inline double upper_quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.empty() ? 0 : *std::ranges::lower_bound(values, quantile_of_sorted(values, share));
}

inline double upper_median(std::vector<double> values) {
  return upper_quantile(std::move(values), 0.5);
}

}  // namespace collbench
