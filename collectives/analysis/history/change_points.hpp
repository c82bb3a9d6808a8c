#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace collbench {

/// When a series changes its level: at `first`, or evenly from `first` to `last`.
struct Transition {
  std::size_t first = 0;
  std::size_t last = 0;

  bool is_gradual() const { return last > first; }
  /// How much of the change has happened at this place, from 0 to 1.
  double progress(std::size_t place) const;

  auto operator<=>(const Transition&) const = default;
};

struct ChangePoint {
  Transition when;
  double shift = 0;
  double evidence = 0;  // the logarithm of the likelihood ratio against no change
};

/// The standard deviation of the noise, from the jumps between neighbours.
double noise_of(std::span<const double> series);

/// The series with each outlier pulled towards its neighbours. Steps stay as they are.
std::vector<double> without_outliers(std::span<const double> series, double noise);

/// The changes in a series of logarithms whose evidence is over the penalty, in order. A level
/// lasts three values or more.
///
/// This is seeded binary segmentation (Kovács, Li, Bühlmann and Munk) with the bounded likelihood
/// of Student's t, so that outliers count for little. Steps that a ramp fits better become one
/// gradual change.
std::vector<ChangePoint> find_change_points(std::span<const double> series, double penalty);

}  // namespace collbench
