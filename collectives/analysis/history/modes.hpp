#pragma once

#include <cstddef>
#include <optional>
#include <vector>

// Launches can fall into a fast and a slow mode, for instance by whether two CPUs share a cache.
// All values here are logarithms of time.

namespace collbench {

inline constexpr std::size_t kEnoughForModes = 8;

struct Modes {
  double boundary = 0;  // halfway across the gap
  double offset = 0;    // between their medians
  std::size_t slow_count = 0;
};

/// Splits values that have no trend at the first wide gap above the two fastest, if there is one.
std::optional<Modes> split_modes(std::vector<double> values);

/// Whether a stay in the slow mode that still lasts is a slowdown instead: the environment has
/// changed during it, or it is much longer than every earlier stay.
bool is_a_slowdown(std::size_t length, std::size_t longest_earlier, bool environment_changed);

/// Moves the slow mode of a series onto the fast one, whatever steps the series has. A stay in the
/// slow mode is left as a step when it is a slowdown, or the logarithm of the odds against its
/// length is over `penalty`. `latest_change` is the place at which the environment last changed.
std::vector<double> without_slow_mode(std::vector<double> series, double penalty,
                                      std::optional<std::size_t> latest_change);

}  // namespace collbench
