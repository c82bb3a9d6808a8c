#include "collectives/analysis/history/steps.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "collectives/analysis/history/modes.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

/// For one history. It applies to the single cases, and again to each way of pooling them.
constexpr double kFalseStepRate = 0.002;
constexpr double kLeastShift = 0.045;
constexpr std::size_t kMostTransitions = 100;

using Vector = std::vector<double>;

double penalty_for(std::size_t run_count, std::size_t series_count) {
  return std::log(static_cast<double>(run_count * series_count) / kFalseStepRate);
}

std::optional<std::size_t> place_of(std::optional<std::size_t> run,
                                    std::span<const std::size_t> runs) {
  if (!run) return std::nullopt;
  return static_cast<std::size_t>(std::ranges::lower_bound(runs, *run) - runs.begin());
}

/// The logarithms of one case's times, or of a pool's, with the slow mode moved onto the fast one.
struct Series {
  /// `peers` is the number of series that are searched alike.
  Series(std::vector<std::size_t> at, Vector logarithms, std::size_t peers,
         std::optional<std::size_t> latest_change)
      : runs(std::move(at)),
        penalty(penalty_for(runs.size(), peers)),
        values(without_slow_mode(std::move(logarithms), penalty, place_of(latest_change, runs))),
        noise(noise_of(values)),
        cleaned(without_outliers(values, noise)) {}

  std::vector<ChangePoint> changes() const {
    std::vector<ChangePoint> found = find_change_points(values, penalty);
    std::erase_if(found, [](const ChangePoint& one) { return std::abs(one.shift) < kLeastShift; });
    for (ChangePoint& one : found) one.when = {runs[one.when.first], runs[one.when.last]};
    return found;
  }

  std::vector<std::size_t> runs;
  double penalty;
  Vector values;
  double noise;
  Vector cleaned;
};

double dot(const Vector& first, const Vector& second) {
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

/// Takes the part along `direction` out of `values`, and returns that part's size.
double project_out(Vector& values, const Vector& direction) {
  const double size = dot(values, direction) / dot(direction, direction);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] -= size * direction[i];
  return size;
}

/// A series as a level plus some of the known transitions.
struct Fit {
  double level = 0;
  Vector shifts;  // one for each transition; 0 for those that the series does not share
  double loss = 0;
};

/// Least squares with forward selection. As the dates are given, little evidence is enough.
Fit fit_transitions(const Series& series, std::span<const Transition> transitions) {
  constexpr double kLeastEvidence = 3.5;
  const double variance = series.noise * series.noise;
  // The last column is the level, which is always chosen.
  std::vector<Vector> columns(transitions.size() + 1, Vector(series.runs.size(), 1));
  for (std::size_t c = 0; c < transitions.size(); ++c) {
    std::ranges::transform(series.runs, columns[c].begin(),
                           [&](std::size_t run) { return transitions[c].progress(run); });
  }
  Vector rest = series.cleaned;
  Vector sizes(columns.size());
  std::vector<std::pair<std::size_t, Vector>> chosen;  // with its part in each other column
  const std::size_t none = columns.size();
  for (std::size_t next = transitions.size(); next != none;) {
    const Vector direction = columns[next];
    sizes[next] = project_out(rest, direction);
    Vector& parts = chosen.emplace_back(next, Vector()).second;
    next = none;
    double best = kLeastEvidence;
    for (std::size_t c = 0; c < columns.size(); ++c) {
      parts.push_back(project_out(columns[c], direction));
      const double length = dot(columns[c], columns[c]);
      if (length < 1e-6) continue;
      const double evidence = std::pow(dot(columns[c], rest), 2) / length / (2 * variance);
      if (evidence > best) std::tie(next, best) = std::pair(c, evidence);
    }
  }
  for (std::size_t i = chosen.size(); i-- > 0;) {
    for (std::size_t later = i + 1; later < chosen.size(); ++later) {
      sizes[chosen[i].first] -= chosen[i].second[chosen[later].first] * sizes[chosen[later].first];
    }
  }
  return {sizes.back(), {sizes.begin(), sizes.end() - 1}, dot(rest, rest) / (2 * variance)};
}

/// The median of several series about their own levels.
class Pool {
 public:
  void add(const Series& series, const Vector& values, double level) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      by_run_[series.runs[i]].push_back(values[i] - level);
    }
    ++members_;
  }

  std::size_t members() const { return members_; }

  Series series(std::size_t peers, std::optional<std::size_t> latest_change) const {
    std::vector<std::size_t> runs;
    Vector medians;
    for (const auto& [run, values] : by_run_) {
      runs.push_back(run);
      medians.push_back(median_of(values));
    }
    return {std::move(runs), std::move(medians), peers, latest_change};
  }

 private:
  std::map<std::size_t, Vector> by_run_;
  std::size_t members_ = 0;
};

/// Noise can move a step by a run or two, unless the step is far larger than the noise.
bool may_be(const ChangePoint& change, double noise, Transition known) {
  constexpr std::size_t kNear = 2;
  constexpr double kUnmistakable = 12;
  const bool is_near = change.when.first <= known.first + kNear &&
                       known.first <= change.when.first + kNear &&
                       change.when.is_gradual() == known.is_gradual();
  return change.when == known || (is_near && std::abs(change.shift) < kUnmistakable * noise);
}

struct Direction {
  Transition when;
  bool is_slower = false;

  bool holds(double shift) const { return (is_slower ? shift : -shift) >= kLeastShift; }
  auto operator<=>(const Direction&) const = default;
};

class ChangeFinder {
 public:
  ChangeFinder(std::span<const CaseHistory> cases, std::optional<std::size_t> latest_change)
      : latest_change_(latest_change) {
    for (std::size_t index = 0; index < cases.size(); ++index) {
      if (cases[index].times.size() < kFewestRuns) continue;
      std::vector<std::size_t> runs;
      runs.reserve(cases[index].times.size());
      for (const LaunchTime& time : cases[index].times) runs.push_back(time.launch);
      cases_.emplace(index, Series(std::move(runs), log_times(cases[index].times), cases.size(),
                                   latest_change));
    }
    make_pools(cases);
  }

  std::vector<LevelChange> find() const { return measure(confirm(propose())); }

 private:
  /// The pools are chosen before the data is seen: all cases, those that latency or bandwidth
  /// bounds, and each sweep.
  void make_pools(std::span<const CaseHistory> cases) {
    std::array<std::map<std::string, Pool>, 3> ways;
    for (const auto& [index, series] : cases_) {
      const CaseKey& key = cases[index].result->key;
      const std::array<std::string, 3> names{"", key.bytes > 64 * kKiB ? "large" : "small",
                                             sweep_id(key)};
      const double level = median_of(series.values);
      for (std::size_t way = 0; way < ways.size(); ++way) {
        ways[way][names[way]].add(series, series.values, level);
      }
    }
    for (const auto& pools : ways) {
      for (const auto& [name, pool] : pools) {
        if (pool.members() > 1) pools_.push_back(pool.series(pools.size(), latest_change_));
      }
    }
  }

  /// The transitions of all series, clearest first, less those that a clearer one explains.
  std::vector<Transition> propose() const {
    std::multimap<double, std::pair<const Series*, ChangePoint>, std::greater<>> proposals;
    const auto search = [&](const Series& series) {
      for (const ChangePoint& change : series.changes()) {
        proposals.emplace(change.evidence, std::pair(&series, change));
      }
    };
    std::ranges::for_each(pools_, search);
    for (const auto& entry : cases_) search(entry.second);

    std::vector<Transition> known;
    for (const auto& [evidence, proposal] : proposals) {
      const Series* series = proposal.first;
      const ChangePoint& change = proposal.second;
      const auto is_it = [&](Transition other) { return may_be(change, series->noise, other); };
      if (known.size() == kMostTransitions || std::ranges::any_of(known, is_it)) continue;
      const double without = fit_transitions(*series, known).loss;
      known.push_back(change.when);
      if (without - fit_transitions(*series, known).loss < series->penalty) known.pop_back();
    }
    return known;
  }

  std::map<std::size_t, Fit> fit_cases(std::span<const Transition> transitions) const {
    std::map<std::size_t, Fit> fits;
    for (const auto& [index, series] : cases_) fits[index] = fit_transitions(series, transitions);
    return fits;
  }

  /// Pools the cases that share a transition, less their other ones, and dates it from that pool.
  std::set<Direction> confirm(const std::vector<Transition>& proposed) const {
    std::map<Direction, Pool> pools;
    for (const auto& [index, fit] : fit_cases(proposed)) {
      const Series& series = cases_.at(index);
      for (std::size_t own = 0; own < proposed.size(); ++own) {
        const Direction direction{proposed[own], fit.shifts[own] > 0};
        if (!direction.holds(fit.shifts[own])) continue;
        Vector values = series.values;
        for (std::size_t other = 0; other < proposed.size(); ++other) {
          for (std::size_t i = 0; other != own && i < values.size(); ++i) {
            values[i] -= fit.shifts[other] * proposed[other].progress(series.runs[i]);
          }
        }
        pools[direction].add(series, values, fit.level);
      }
    }
    std::set<Direction> confirmed;
    for (const auto& [direction, pool] : pools) {
      // The fewer of the cases it has, the more ways there were to pick them.
      std::optional<ChangePoint> best;
      const Series pooled = pool.series(cases_.size() / pool.members(), latest_change_);
      for (const ChangePoint& change : pooled.changes()) {
        if (direction.holds(change.shift) && (!best || change.evidence > best->evidence)) {
          best = change;
        }
      }
      if (best) confirmed.insert({best->when, direction.is_slower});
    }
    return confirmed;
  }

  std::vector<LevelChange> measure(const std::set<Direction>& confirmed) const {
    std::vector<Transition> transitions;
    for (const Direction& direction : confirmed) {
      if (transitions.empty() || transitions.back() != direction.when) {
        transitions.push_back(direction.when);
      }
    }
    std::map<Direction, std::vector<CaseMove>> moves;
    for (const auto& [index, fit] : fit_cases(transitions)) {
      for (std::size_t own = 0; own < transitions.size(); ++own) {
        const Direction direction{transitions[own], fit.shifts[own] > 0};
        if (!direction.holds(fit.shifts[own]) || !confirmed.contains(direction)) continue;
        double before = fit.level;
        for (std::size_t other = 0; other < own; ++other) {
          before += fit.shifts[other] * transitions[other].progress(direction.when.first);
        }
        moves[direction].push_back({index, std::exp(before), std::exp(before + fit.shifts[own])});
      }
    }
    std::vector<LevelChange> changes;
    for (auto& [direction, moved] : moves) {
      std::ranges::stable_sort(moved, {}, [](const CaseMove& move) {
        return -std::abs(std::log(move.after_us / move.before_us));
      });
      changes.push_back({direction.when, direction.is_slower, std::move(moved)});
    }
    return changes;
  }

  std::optional<std::size_t> latest_change_;
  std::map<std::size_t, Series> cases_;  // by their index
  std::vector<Series> pools_;
};

}  // namespace

std::vector<LevelChange> find_level_changes(std::span<const CaseHistory> cases,
                                            std::optional<std::size_t> latest_change) {
  return ChangeFinder(cases, latest_change).find();
}

}  // namespace collbench
