#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace collbench {

struct LaunchTime {
  std::size_t launch = 0;  // the same number in every case, and on one side only
  double time_us = 0;
  double standard_error = 0;  // within the launch, as a fraction of the time; 0 when unknown
};

double log_time(const LaunchTime& time);
std::vector<double> log_times(std::span<const LaunchTime> times);
double geometric_mean_us(std::span<const LaunchTime> times);

/// One case's times, at least one on each side.
struct CaseTimes {
  std::vector<LaunchTime> baseline;
  std::vector<LaunchTime> fresh;
};

struct Shift {
  double baseline_us = 0;  // geometric means
  double new_us = 0;
  double noise = 0;  // the slowdown that noise alone could give, as a fraction
};

/// The cases come in the order of their sweeps. Noise alone takes any of them past its `noise` in
/// about 2% of comparisons, however many there are.
std::vector<Shift> measure_shifts(std::span<const CaseTimes> cases);

}  // namespace collbench
