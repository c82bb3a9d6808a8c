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
  if (values.empty()) return 0;
  // Only the two nearest values need to be in their sorted places.
  const auto below =
      values.begin() + static_cast<std::ptrdiff_t>(share * double(values.size() - 1));
  std::ranges::nth_element(values, below);
  if (below + 1 != values.end()) {
    std::iter_swap(below + 1, std::min_element(below + 1, values.end()));
  }
  return quantile_of_sorted(values, share);
}

double upper_quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.empty() ? 0 : *std::ranges::lower_bound(values, quantile_of_sorted(values, share));
}

}  // namespace collbench
