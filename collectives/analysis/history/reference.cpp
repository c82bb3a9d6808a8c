#include "collectives/analysis/history/reference.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "collectives/analysis/history/steps.hpp"
#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostBaselines = 30;
/// Levels this close count as one.
constexpr double kSameLevel = 0.03;

struct OwnChange {
  Transition when;
  double shift = 0;
  double before_us = 0;
};

double level_at(std::span<const OwnChange> changes, std::size_t run) {
  double level = 0;
  for (const OwnChange& change : changes) level += change.shift * change.when.progress(run);
  return level;
}

/// The logarithms of the times that some launches are expected in.
class UsualRange {
 public:
  /// Leaves out the `spare` launches that lie farthest from the median.
  UsualRange(std::span<const LaunchTime> times, std::size_t spare, double threshold) {
    std::vector<double> values = log_times(times);
    const double median = median_of(values);
    std::ranges::sort(values, {}, [&](double value) { return std::abs(value - median); });
    values.resize(values.size() - spare);
    centre_ = median_of(values);
    double squares = 0;
    for (const double value : values) squares += std::pow(value - centre_, 2);
    // About Student's t at one in a thousand, which is wide for a few launches.
    const double freedom = std::max(1.0, static_cast<double>(values.size()) - 1);
    width_ = std::max(std::log1p(threshold),
                      (4 + 60 / (freedom * freedom)) * std::sqrt(squares / freedom));
  }

  double deviation(const LaunchTime& time) const { return log_time(time) - centre_; }

  /// 0 for a time inside the range.
  double distance(const LaunchTime& time) const {
    const double distance = std::abs(deviation(time));
    return distance > width_ ? distance : 0;
  }

 private:
  double centre_ = 0;
  double width_ = 0;
};

/// The shift of a faster level that the run is in, if that level was brief and the case went back.
double brief_gain_at(std::span<const OwnChange> changes, std::size_t run, const LaunchTime& fresh,
                     double threshold) {
  constexpr std::size_t kRunsToKeepAGain = 7;
  const auto next = std::ranges::find_if(
      changes, [&](const OwnChange& change) { return change.when.first > run; });
  if (next == changes.begin()) return 0;
  const OwnChange& gain = next[-1];
  const LaunchTime after =
      next == changes.end() ? fresh
                            : LaunchTime{next->when.first, next->before_us * std::exp(next->shift)};
  const bool was_brief = gain.shift < 0 && after.launch < gain.when.first + kRunsToKeepAGain &&
                         after.time_us * (1 + threshold) > gain.before_us;
  return was_brief ? gain.shift : 0;
}

/// Compares with the best level that the history has had, so that a slowdown never becomes normal.
Reference at_best_level(const CaseHistory& history, std::span<const OwnChange> changes,
                        std::span<const RunRole> roles, double threshold) {
  Reference reference;
  std::vector<LaunchTime>& baseline = reference.times.baseline;
  for (const LaunchTime& time : history.times) {
    if (roles[time.launch] == RunRole::fresh) reference.times.fresh.push_back(time);
    if (roles[time.launch] == RunRole::baseline) baseline.push_back(time);
  }
  double best = HUGE_VAL;
  for (const LaunchTime& time : baseline) {
    best = std::min(
        best, level_at(changes, time.launch) -
                  brief_gain_at(changes, time.launch, reference.times.fresh.front(), threshold));
  }
  std::size_t last_at_best = 0;
  for (LaunchTime& time : baseline) {
    const double above = level_at(changes, time.launch) - best;
    if (above < kSameLevel) last_at_best = time.launch;
    time.time_us /= std::exp(above);  // so that every run still shows the noise
  }
  const auto kept = static_cast<std::ptrdiff_t>(std::min(baseline.size(), kMostBaselines));
  baseline.erase(baseline.begin(), baseline.end() - kept);

  reference.first_slow_run = reference.times.fresh.front().launch;
  const double slowdown = level_at(changes, reference.first_slow_run) - best;
  if (slowdown <= std::log1p(threshold)) return reference;
  reference.lasting_limit_us = std::exp(median_of(log_times(baseline)) + slowdown / 2);
  double largest = 0;
  for (const OwnChange& change : changes) {
    if (change.when.last <= last_at_best || change.shift <= largest) continue;
    largest = change.shift;
    reference.first_slow_run = change.when.first;
    reference.is_gradual = change.when.is_gradual();
  }
  return reference;
}

/// A slowdown of one or two runs is too short to be a level. Those runs still date it, and are no
/// baselines, unless that time has been seen often enough to be a mode.
void extend_slowdown_back(Reference& reference, const CaseHistory& history,
                          std::span<const RunRole> roles, double threshold) {
  constexpr std::size_t kRunsForEachOddOne = 8;
  std::vector<LaunchTime>& baseline = reference.times.baseline;
  const double now = std::ranges::min(log_times(reference.times.fresh));
  const double slowdown = now - median_of(log_times(baseline));
  if (reference.lasting_limit_us || slowdown <= std::log1p(threshold)) return;
  const auto is_as_slow = [&](const LaunchTime& time) {
    return std::abs(log_time(time) - now) < slowdown / 2;
  };

  auto first = std::ranges::find(history.times, reference.first_slow_run, &LaunchTime::launch);
  while (first != history.times.begin() && is_as_slow(first[-1])) --first;
  const auto end = std::ranges::lower_bound(baseline, first->launch, {}, &LaunchTime::launch);
  const std::span<const LaunchTime> earlier(baseline.begin(), end);
  if (roles[first->launch] == RunRole::baseline) {
    const std::size_t spare = earlier.size() / kRunsForEachOddOne;
    const bool is_new = earlier.size() >= 2 && 2 * earlier.size() > baseline.size() &&
                        std::cmp_less_equal(std::ranges::count_if(earlier, is_as_slow), spare) &&
                        UsualRange(earlier, spare, threshold).distance(*first) > 0;
    if (!is_new) return;
  }
  reference.first_slow_run = first->launch;
  if (!earlier.empty()) baseline.erase(end, baseline.end());
}

/// Leaves out the oddest launch, or two of twenty. Outliers in more launches than that are this
/// machine's noise.
void leave_out_odd_launches(std::span<Reference> references, double threshold) {
  constexpr std::size_t kFewestLaunches = 4;
  constexpr std::size_t kLaunchesForAnother = 20;
  struct Oddness {
    double distance = 0;
    std::vector<double> deviations;  // in every case
    std::vector<Reference*> cases;   // those in which it is odd
  };
  std::map<std::size_t, Oddness> by_launch;
  std::size_t most = 0;
  for (Reference& reference : references) {
    const std::vector<LaunchTime>& baseline = reference.times.baseline;
    if (baseline.size() < kFewestLaunches) continue;
    const std::size_t spare = 1 + baseline.size() / kLaunchesForAnother;
    most = std::max(most, spare);
    const UsualRange usual(baseline, spare, threshold);
    for (const LaunchTime& time : baseline) {
      Oddness& oddness = by_launch[time.launch];
      oddness.deviations.push_back(usual.deviation(time));
      oddness.distance += usual.distance(time);
      if (usual.distance(time) > 0) oddness.cases.push_back(&reference);
    }
  }
  for (; most > 0; --most) {
    const auto oddest = std::ranges::max_element(
        by_launch, {}, [](const auto& entry) { return entry.second.distance; });
    const auto leave_out = [&](Reference& reference) {
      std::vector<LaunchTime>& baseline = reference.times.baseline;
      if (baseline.size() < kFewestLaunches) return;
      std::erase_if(baseline, [&](const LaunchTime& time) { return time.launch == oddest->first; });
    };
    if (2 * oddest->second.cases.size() > oddest->second.deviations.size()) {
      std::ranges::for_each(references, leave_out);
    } else if (std::abs(median_of(oddest->second.deviations)) < std::log1p(threshold)) {
      // Otherwise the whole launch is off, but not oddly so, and these cases are calm by chance.
      for (Reference* reference : oddest->second.cases) leave_out(*reference);
    }
    by_launch.erase(oddest);
  }
}

}  // namespace

std::vector<Reference> choose_references(std::span<const CaseHistory> cases,
                                         std::span<const RunRole> roles,
                                         std::optional<std::size_t> latest_change,
                                         double threshold) {
  std::vector<std::vector<OwnChange>> changes(cases.size());
  for (const LevelChange& change : find_level_changes(cases, latest_change)) {
    for (const CaseMove& move : change.moves) {
      changes[move.index].push_back(
          {change.when, std::log(move.after_us / move.before_us), move.before_us});
    }
  }
  std::vector<Reference> references;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    references.push_back(at_best_level(cases[i], changes[i], roles, threshold));
    extend_slowdown_back(references.back(), cases[i], roles, threshold);
  }
  leave_out_odd_launches(references, threshold);
  return references;
}

}  // namespace collbench
