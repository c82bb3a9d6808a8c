#include "collectives/analysis/sweeps/conclusions.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <unordered_map>

namespace collbench {
namespace {

constexpr double kNearlyAsFast = 1.05;
constexpr std::array<std::string_view, 4> kPatterns{"grad_sync", "param_sync", "buffer_sync",
                                                    "metric_sync"};
constexpr std::array<std::string_view, 2> kNaiveStrategies{"per_tensor", "per_key"};

bool is_one_of(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

/// Points by name, with the names in the order of their first appearance.
template <class Point>
class PointsByName {
 public:
  void add(const std::string& name, Point point) {
    const auto [place, is_new] = places_.try_emplace(name, all_.size());
    if (is_new) all_.emplace_back(name, std::vector<Point>());
    all_[place->second].second.push_back(std::move(point));
  }

  const auto& all() const { return all_; }

 private:
  std::unordered_map<std::string, std::size_t> places_;
  std::vector<std::pair<std::string, std::vector<Point>>> all_;
};

struct SweepPoint {
  std::uint64_t bytes;
  double time_us;
  double algbw_gbytes_s;
  std::optional<double> busbw_gbytes_s;
};

SweepPoint point_of(const Result& result, std::uint64_t bytes, double time_us) {
  // OSU and IMB print no bandwidth.
  const double from_time = static_cast<double>(bytes) / time_us / 1e3;
  return {bytes, time_us, result.algbw_gbytes_s.value_or(from_time), result.busbw_gbytes_s};
}

std::string pattern_id(CaseKey key) {
  key.strategy.reset();
  key.bucket_bytes.reset();
  return key.collective == "metric_sync" ? sweep_id(key) : case_id(key);
}

SweepSummary summarise_sweep(const std::string& id, const std::vector<SweepPoint>& points) {
  const SweepPoint peak = std::ranges::max(points, {}, &SweepPoint::algbw_gbytes_s);
  SweepSummary sweep{.sweep_id = id,
                     .latency_floor_us = std::ranges::min(points, {}, &SweepPoint::time_us).time_us,
                     .peak_algbw_gbytes_s = peak.algbw_gbytes_s,
                     .peak_busbw_gbytes_s = peak.busbw_gbytes_s,
                     .peak_bytes = peak.bytes,
                     .half_peak_bytes = peak.bytes};
  for (const SweepPoint& point : points) {
    if (point.algbw_gbytes_s < peak.algbw_gbytes_s / 2) continue;
    sweep.half_peak_bytes = std::min(sweep.half_peak_bytes, point.bytes);
  }
  return sweep;
}

PatternSummary summarise_pattern(const std::string& id, const std::vector<StrategyTime>& times) {
  // Without the naive strategy, the speed-up is over flat, or else over the slowest bucket.
  const StrategyTime baseline = std::ranges::max(times, {}, [](const StrategyTime& time) {
    return std::tuple(is_one_of(kNaiveStrategies, time.strategy), !time.bucket_bytes, time.step_us);
  });
  PatternSummary pattern{.pattern_id = id,
                         .strategies = times,
                         .best = std::ranges::min(times, {}, &StrategyTime::step_us),
                         .baseline = baseline.strategy};
  pattern.speedup = baseline.step_us / pattern.best.step_us;
  auto& smallest = pattern.smallest_good_bucket_bytes;
  for (const StrategyTime& time : times) {
    if (!time.bucket_bytes || time.step_us > kNearlyAsFast * pattern.best.step_us) continue;
    if (!smallest || time.bucket_bytes < smallest) smallest = time.bucket_bytes;
  }
  return pattern;
}

}  // namespace

Conclusions draw_conclusions(std::span<const Result> results) {
  PointsByName<SweepPoint> sweeps;
  PointsByName<StrategyTime> patterns;
  for (const Result& result : results) {
    const CaseKey& key = result.key;
    if (!is_timed(result)) continue;
    const double time_us = *result.time_us.typical();
    if (is_one_of(kPatterns, key.collective)) {
      // One scalar is less work than a dictionary of them, not another way to do the same.
      if (!key.strategy || *key.strategy == "scalar") continue;
      patterns.add(pattern_id(key), {*key.strategy, key.bucket_bytes, time_us});
    } else if (key.bytes && *key.bytes > 0) {
      sweeps.add(sweep_id(key), point_of(result, *key.bytes, time_us));
    }
  }
  Conclusions conclusions;
  for (const auto& [id, points] : sweeps.all()) {
    if (points.size() > 1) conclusions.sweeps.push_back(summarise_sweep(id, points));
  }
  for (const auto& [id, times] : patterns.all()) {
    if (times.size() > 1) conclusions.patterns.push_back(summarise_pattern(id, times));
  }
  return conclusions;
}

std::vector<StrategyTime> fastest_strategies(const PatternSummary& pattern,
                                             std::span<const Result> results) {
  const auto time_of = [&](const StrategyTime& strategy) {
    const auto found = std::ranges::find_if(results, [&](const Result& result) {
      return result.key.strategy == strategy.strategy &&
             result.key.bucket_bytes == strategy.bucket_bytes &&
             pattern_id(result.key) == pattern.pattern_id;
    });
    return found == results.end() ? TimeStatistics() : found->time_us;
  };
  const double highest_us = time_of(pattern.best).ci_high.value_or(pattern.best.step_us);
  std::vector<StrategyTime> fastest = pattern.strategies;
  std::erase_if(fastest, [&](const StrategyTime& strategy) {
    return time_of(strategy).ci_low.value_or(strategy.step_us) > highest_us;
  });
  std::ranges::stable_sort(fastest, {}, &StrategyTime::step_us);
  return fastest;
}

}  // namespace collbench
