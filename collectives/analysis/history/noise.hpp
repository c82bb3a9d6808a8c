#pragma once

#include <span>
#include <vector>

namespace collbench {

/// The standard deviation of normal noise over its median absolute deviation.
inline constexpr double kMedianToDeviation = 1.4826;

/// What a few launches show of one quantity's noise, in logarithms of time.
struct Scatter {
  double sum_of_squares = 0;
  int degrees_of_freedom = 0;
};

/// The deviation that a standard normal variable exceeds with this probability.
double normal_quantile_above(double probability);

/// For each quantity, the deviation that its noise exceeds with this probability.
///
/// A few launches say little about one quantity, so each borrows from the others: the spreads seen
/// across all of them are the prior for its own (empirical Bayes). Quantities that are alike get
/// their pooled spread, one that is noisier than the rest keeps its own, and a lone one gets
/// about what Student's t would give.
std::vector<double> noise_bounds(std::span<const Scatter> scatters, double probability);

}  // namespace collbench
