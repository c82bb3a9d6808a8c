#include "collectives/measure/time_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

/// The largest k for which the median is below the k-th smallest of n samples at most 2.5% of the
/// time; 0 when there is none.
std::size_t interval_rank(std::size_t samples) {
  const auto n = static_cast<double>(samples);
  double log_chance = -n * std::log(2.0);
  double tail = 0;
  std::size_t rank = 0;
  while ((tail += std::exp(log_chance)) <= 0.025) {
    ++rank;
    log_chance += std::log((n + 1 - static_cast<double>(rank)) / static_cast<double>(rank));
  }
  return rank;
}

}  // namespace

TimeStatistics summarise(std::vector<double> samples_us) {
  if (samples_us.empty()) return {};
  std::ranges::sort(samples_us);
  const std::size_t count = samples_us.size();
  TimeStatistics statistics{
      .median = quantile_of_sorted(samples_us, 0.5),
      .mean = std::accumulate(samples_us.begin(), samples_us.end(), 0.0) / double(count),
      .min = samples_us.front(),
      .max = samples_us.back()};
  if (const std::size_t rank = interval_rank(count); rank > 0) {
    statistics.ci_low = samples_us[rank - 1];
    statistics.ci_high = samples_us[count - rank];
  }
  if (count >= 20) statistics.p95 = quantile_of_sorted(samples_us, 0.95);
  if (count >= 100) statistics.p99 = quantile_of_sorted(samples_us, 0.99);
  return statistics;
}

bool is_precise(std::span<const double> samples_us, double median_us, double precision) {
  const double margin_us = precision * median_us;
  std::size_t too_fast = 0;
  std::size_t too_slow = 0;
  for (const double sample_us : samples_us) {
    too_fast += median_us - sample_us > margin_us ? 1 : 0;
    too_slow += sample_us - median_us > margin_us ? 1 : 0;
  }
  return std::max(too_fast, too_slow) < interval_rank(samples_us.size());
}

}  // namespace collbench
