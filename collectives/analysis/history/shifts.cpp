#include "collectives/analysis/history/shifts.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "collectives/analysis/history/noise.hpp"
#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

/// Applies once to whole launches, and once more to all the cases together.
constexpr double kFalseAlarmRate = 0.01;

using Side = std::span<const LaunchTime>;
using LaunchOffsets = std::map<std::size_t, double>;

template <class Value>
double mean_of(Side side, const Value& value) {
  double sum = 0;
  for (const LaunchTime& time : side) sum += value(time);
  return sum / static_cast<double>(side.size());
}

/// About each side's own mean, since the sides may truly differ.
template <class Value>
Scatter scatter_of(const CaseTimes& times, const Value& value) {
  Scatter scatter;
  for (const Side side : {Side(times.baseline), Side(times.fresh)}) {
    const double mean = mean_of(side, value);
    for (const LaunchTime& time : side) scatter.sum_of_squares += std::pow(value(time) - mean, 2);
    scatter.degrees_of_freedom += static_cast<int>(side.size()) - 1;
  }
  return scatter;
}

/// How much slower each launch was as a whole than the others of its side.
LaunchOffsets launch_offsets(std::span<const CaseTimes> cases) {
  std::map<std::size_t, std::vector<double>> residuals;
  for (const CaseTimes& times : cases) {
    for (const Side side : {Side(times.baseline), Side(times.fresh)}) {
      const double mean = mean_of(side, log_time);
      for (const LaunchTime& time : side) {
        std::vector<double>& of_launch = residuals[time.launch];
        if (side.size() > 1) of_launch.push_back(log_time(time) - mean);
      }
    }
  }
  LaunchOffsets offsets;
  for (auto& [launch, values] : residuals) {
    offsets[launch] = median_of(std::move(values));
  }
  return offsets;
}

double log_change(const CaseTimes& times) {
  return mean_of(times.fresh, log_time) - mean_of(times.baseline, log_time);
}

/// With one launch a side, the only sign of noise is how the change jumps from one size to the
/// next: a true change mostly moves a range of sizes together.
double jitter_of_changes(std::span<const CaseTimes> cases) {
  constexpr std::size_t kFewestCases = 8;
  if (cases.size() < kFewestCases) return 0;
  std::vector<double> jumps;
  for (std::size_t i = 1; i < cases.size(); ++i) {
    jumps.push_back(std::abs(log_change(cases[i]) - log_change(cases[i - 1])));
  }
  return kMedianToDeviation * median_of(std::move(jumps)) / std::numbers::sqrt2;
}

/// The variance of the change that the samples within the launches account for.
double sampling_variance(const CaseTimes& times) {
  const auto of = [](Side side) {
    const auto variance = [](const LaunchTime& time) { return std::pow(time.standard_error, 2); };
    return mean_of(side, variance) / static_cast<double>(side.size());
  };
  return of(times.baseline) + of(times.fresh);
}

/// The standard deviation of a difference of means, over that of one launch.
double scale_of(const CaseTimes& times) {
  return std::sqrt(1 / static_cast<double>(times.baseline.size()) +
                   1 / static_cast<double>(times.fresh.size()));
}

/// The bound on each case's offset of whole launches. Most cases share their launches.
std::vector<double> whole_launch_bounds(std::span<const CaseTimes> cases,
                                        const LaunchOffsets& offsets) {
  std::map<std::pair<double, int>, double> known;
  std::vector<double> bounds;
  for (const CaseTimes& times : cases) {
    const Scatter scatter =
        scatter_of(times, [&](const LaunchTime& time) { return offsets.at(time.launch); });
    const auto [entry, is_new] =
        known.try_emplace({scatter.sum_of_squares, scatter.degrees_of_freedom});
    if (is_new) entry->second = noise_bounds({&scatter, 1}, kFalseAlarmRate).front();
    bounds.push_back(entry->second);
  }
  return bounds;
}

}  // namespace

double log_time(const LaunchTime& time) { return std::log(time.time_us); }

std::vector<double> log_times(std::span<const LaunchTime> times) {
  std::vector<double> values(times.size());
  std::ranges::transform(times, values.begin(), log_time);
  return values;
}

double geometric_mean_us(std::span<const LaunchTime> times) {
  return std::exp(mean_of(times, log_time));
}

std::vector<Shift> measure_shifts(std::span<const CaseTimes> cases) {
  if (cases.empty()) return {};
  const double rate_per_case = kFalseAlarmRate / static_cast<double>(cases.size());
  const LaunchOffsets offsets = launch_offsets(cases);
  std::vector<Scatter> own(cases.size());
  std::ranges::transform(cases, own.begin(), [&](const CaseTimes& times) {
    return scatter_of(
        times, [&](const LaunchTime& time) { return log_time(time) - offsets.at(time.launch); });
  });
  const std::vector<double> of_case = noise_bounds(own, rate_per_case);
  const std::vector<double> of_launch = whole_launch_bounds(cases, offsets);
  const double deviations = normal_quantile_above(rate_per_case);
  const double jitter = jitter_of_changes(cases);

  std::vector<Shift> shifts;
  shifts.reserve(cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const CaseTimes& times = cases[i];
    const double between = own[i].degrees_of_freedom > 0
                               ? scale_of(times) * std::hypot(of_case[i], of_launch[i])
                               : deviations * jitter;
    const double within = deviations * std::sqrt(sampling_variance(times));
    shifts.push_back({.baseline_us = geometric_mean_us(times.baseline),
                      .new_us = geometric_mean_us(times.fresh),
                      .noise = std::expm1(std::min(std::max(between, within), 20.0))});
  }
  return shifts;
}

}  // namespace collbench
