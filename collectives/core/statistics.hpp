#pragma once

#include <span>
#include <vector>

namespace collbench {

/// The value that this share of the sorted values lies below, interpolated between the two nearest
/// as NumPy and R do by default. 0 if there are none.
double quantile_of_sorted(std::span<const double> sorted, double share);

double quantile(std::vector<double> values, double share);

inline double median_of(std::vector<double> values) { return quantile(std::move(values), 0.5); }

}  // namespace collbench
