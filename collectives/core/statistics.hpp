#pragma once

#include <span>
#include <vector>

namespace collbench {

/// The value that this share of the sorted values lies below, interpolated between the two nearest
/// as NumPy and R do by default. 0 if there are none.
double quantile_of_sorted(std::span<const double> sorted, double share);

double quantile(std::vector<double> values, double share);

inline double median_of(std::vector<double> values) { return quantile(std::move(values), 0.5); }

/// The smallest of the values that is not under their quantile. This is the one to take as the
/// usual speed, because a figure between a healthy and a faulty speed would be neither.
double upper_quantile(std::vector<double> values, double share);
inline double upper_median(std::vector<double> values) {
  return upper_quantile(std::move(values), 0.5);
}

}  // namespace collbench
