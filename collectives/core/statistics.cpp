#include "collectives/core/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace collbench {

double quantile_of_sorted(std::span<const double> sorted, double share) {
  if (sorted.empty()) return 0;
  const double position = share * static_cast<double>(sorted.size() - 1);
  const double below = std::floor(position);
  return std::lerp(sorted[static_cast<std::size_t>(below)],
                   sorted[static_cast<std::size_t>(std::ceil(position))], position - below);
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return quantile_of_sorted(values, share);
}

double upper_quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.empty() ? 0 : *std::ranges::lower_bound(values, quantile_of_sorted(values, share));
}

}  // namespace collbench
