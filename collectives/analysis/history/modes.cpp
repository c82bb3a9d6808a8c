#include "collectives/analysis/history/modes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "collectives/analysis/history/change_points.hpp"
#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

/// Taken from the jumps between runs, as a step adds only one of those.
std::optional<double> mode_offset(std::span<const double> series) {
  constexpr double kLeastOffset = 0.03;
  constexpr double kQuartilesOfNoise = 6;  // about two standard deviations of a jump
  constexpr std::size_t kFewestSwitches = 4;
  std::vector<double> jumps;
  std::vector<double> distances;  // to the last three runs, of which one is likely in the same mode
  for (std::size_t i = 1; i < series.size(); ++i) {
    jumps.push_back(std::abs(series[i] - series[i - 1]));
    for (std::size_t back = 1; back <= std::min<std::size_t>(i, 3); ++back) {
      distances.push_back(std::abs(series[i] - series[i - back]));
    }
  }
  const double noise = std::max(kLeastOffset, kQuartilesOfNoise * quantile(distances, 0.25));
  std::erase_if(jumps, [&](double jump) { return jump < noise; });
  const double offset = median_of(jumps);
  std::erase_if(jumps, [&](double jump) { return std::abs(jump - offset) > offset / 3; });
  return jumps.size() < kFewestSwitches ? std::nullopt : std::optional(median_of(jumps));
}

struct Stay {
  std::size_t begin = 0;
  std::size_t length = 0;
};

/// Which runs are in the slow mode, so as to leave the smoothest series, by Viterbi's algorithm.
std::vector<bool> smoothest_modes(std::span<const double> series, double offset) {
  constexpr std::array<double, 2> kShare{0, 1};
  // In offsets. Without it, one large jump of the noise could begin a stay that never ends.
  constexpr double kCostOfSlowRun = 0.05;
  std::vector<std::array<std::size_t, 2>> came_from(series.size());
  std::array<double, 2> cost{0, kCostOfSlowRun * offset};
  for (std::size_t i = 1; i < series.size(); ++i) {
    std::array<double, 2> next{};
    for (const std::size_t mode : {0U, 1U}) {
      const auto by_way_of = [&](std::size_t earlier) {
        const double jump = series[i] - series[i - 1] - (kShare[mode] - kShare[earlier]) * offset;
        return cost[earlier] + std::abs(jump);
      };
      came_from[i][mode] = by_way_of(1) < by_way_of(0) ? 1 : 0;
      next[mode] = by_way_of(came_from[i][mode]) + kShare[mode] * kCostOfSlowRun * offset;
    }
    cost = next;
  }
  std::vector<bool> is_slow(series.size());
  std::size_t mode = cost[1] < cost[0] ? 1 : 0;
  for (std::size_t i = series.size(); i-- > 0; mode = came_from[i][mode]) is_slow[i] = mode == 1;
  return is_slow;
}

/// The latest first. One noisy jump can put several runs of the smoothest series in the wrong mode,
/// so each run then goes to the mode that is nearer to the level around it.
std::vector<Stay> slow_stays(std::span<const double> series, double offset) {
  constexpr std::size_t kRunsAround = 15;
  const std::vector<bool> is_slow = smoothest_modes(series, offset);
  const std::size_t width = std::min(kRunsAround, series.size());
  std::vector<Stay> stays;
  for (std::size_t i = series.size(); i-- > 0;) {
    const std::size_t start = std::min(i - std::min(i, width / 2), series.size() - width);
    std::vector<double> around(width);
    for (std::size_t k = 0; k < width; ++k) {
      around[k] = series[start + k] - (is_slow[start + k] ? offset : 0);
    }
    const double above_halfway = series[i] - median_of(std::move(around)) - offset / 2;
    // A run that is near neither mode belongs to a brief level of its own.
    if (std::abs(above_halfway) < offset ? above_halfway < 0 : !is_slow[i]) continue;
    if (stays.empty() || stays.back().begin != i + 1) stays.emplace_back();
    stays.back() = {i, stays.back().length + 1};
  }
  return stays;
}

/// A few long stays are incidents. A mode comes briefly, or often.
bool is_a_mode(const std::vector<Stay>& stays, std::size_t run_count) {
  constexpr std::size_t kMostRunsBetween = 15;
  std::vector<double> ended;
  for (const Stay& stay : stays) {
    if (stay.begin + stay.length < run_count) ended.push_back(static_cast<double>(stay.length));
  }
  const bool is_frequent = ended.size() > 2 && ended.size() * kMostRunsBetween >= run_count;
  return ended.size() >= 2 && (median_of(ended) <= 2 || is_frequent);
}

/// The logarithm of the odds against so long a stay. The chance of staying one more run is taken
/// from the other stays, with their share of all runs as the prior.
double surprise(const Stay& stay, const std::vector<Stay>& all, std::size_t run_count) {
  constexpr double kPriorRuns = 10;
  double slow_runs = -static_cast<double>(stay.length);
  for (const Stay& other : all) slow_runs += static_cast<double>(other.length);
  const double share = slow_runs / static_cast<double>(run_count - stay.length);
  const double stayed = slow_runs - static_cast<double>(all.size() - 1) + kPriorRuns * share;
  double odds = 0;
  for (std::size_t i = 0; i + 1 < stay.length; ++i) {
    const auto so_far = static_cast<double>(i);
    odds += std::log((slow_runs + kPriorRuns + so_far) / (stayed + so_far));
  }
  return odds;
}

/// How far each run lies from the ten before it, in all.
double roughness(std::span<const double> series) {
  double sum = 0;
  for (std::size_t i = 1; i < series.size(); ++i) {
    for (std::size_t back = 1; back <= std::min<std::size_t>(i, 10); ++back) {
      sum += std::abs(series[i] - series[i - back]);
    }
  }
  return sum;
}

}  // namespace

std::optional<Modes> split_modes(std::vector<double> values) {
  constexpr double kLeastGap = 0.25;  // closer modes are simply noise
  // A few values often have a gap by chance, so both their groups must be tight.
  constexpr double kGapOverSpreadOfFew = 4;
  std::ranges::sort(values);
  for (std::size_t fast = 2; fast < values.size(); ++fast) {
    const double gap = values[fast] - values[fast - 1];
    if (gap < std::max(kLeastGap, values[fast - 1] - values[(fast - 1) / 4])) continue;
    const double spread = std::max(values[fast - 1] - values[0], values.back() - values[fast]);
    if (values.size() < kEnoughForModes && gap < kGapOverSpreadOfFew * spread) continue;
    const std::span<const double> all(values);
    return Modes{
        values[fast] - gap / 2,
        quantile_of_sorted(all.subspan(fast), 0.5) - quantile_of_sorted(all.first(fast), 0.5),
        values.size() - fast};
  }
  return std::nullopt;
}

bool is_a_slowdown(std::size_t length, std::size_t longest_earlier, bool environment_changed) {
  constexpr std::size_t kRunsByChance = 3;
  return environment_changed || length > 2 * longest_earlier + kRunsByChance;
}

std::vector<double> without_slow_mode(std::vector<double> series, double penalty,
                                      std::optional<std::size_t> latest_change) {
  const std::optional<double> offset = mode_offset(series);
  if (!offset) return series;
  const std::vector<Stay> stays = slow_stays(series, *offset);
  if (!is_a_mode(stays, series.size())) return series;
  std::vector<double> folded = series;
  const auto move = [&](const Stay& stay, double by) {
    for (double& value : std::span(folded).subspan(stay.begin, stay.length)) value += by;
  };
  for (const Stay& stay : stays) move(stay, -*offset);
  // A mistake would look like a step. So the modes must be far apart, and be much of the noise.
  constexpr double kLeastSeparation = 5;
  constexpr double kMostRoughnessLeft = 0.6;
  const bool is_clear = *offset > kLeastSeparation * noise_of(folded) &&
                        roughness(folded) < kMostRoughnessLeft * roughness(series);
  if (!is_clear) return series;
  const std::size_t longest =
      std::ranges::max(std::span(stays).subspan(1), {}, &Stay::length).length;
  for (const Stay& stay : stays) {
    const bool lasts = stay.begin + stay.length == series.size();
    if ((lasts && is_a_slowdown(stay.length, longest, latest_change >= stay.begin)) ||
        surprise(stay, stays, series.size()) > penalty) {
      move(stay, *offset);
    }
  }
  return folded;
}

}  // namespace collbench
