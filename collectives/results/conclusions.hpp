#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace collbench {

/// The shape of one size sweep.
struct SweepSummary {
  std::string sweep_id;
  double latency_floor_us = 0;
  double peak_algbw_gbytes_s = 0;
  std::optional<double> peak_busbw_gbytes_s;
  std::uint64_t peak_bytes = 0;
  std::uint64_t half_peak_bytes = 0;  // the smallest size that reaches half of the peak
};

struct StrategyTime {
  std::string strategy;
  std::optional<std::uint64_t> bucket_bytes;
  double step_us = 0;
};

/// The strategies of one training pattern, side by side.
struct PatternSummary {
  std::string pattern_id;  // the case_id less strategy and bucket
  std::vector<StrategyTime> strategies;
  StrategyTime best;
  std::string baseline;  // the naive strategy, which the speed-up is over
  double speedup = 1;
  std::optional<std::uint64_t> smallest_good_bucket_bytes;  // within 5% of the best
};

struct Conclusions {
  std::vector<SweepSummary> sweeps;
  std::vector<PatternSummary> patterns;
};

}  // namespace collbench
