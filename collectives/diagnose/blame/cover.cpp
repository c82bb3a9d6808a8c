#include "collectives/diagnose/blame/cover.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>

namespace collbench {
namespace {

constexpr std::size_t kModes = kFaultModes.size();
constexpr double kImpossible = -1e300;
using Gains = std::array<double, kModes>;

/// A chance p as -ln(1 - p) in whole millionths. Independent causes then add up, and a cause can be
/// taken out again exactly.
std::int64_t hazard_of(double chance) { return std::llround(-1e6 * std::log1p(-chance)); }

/// A path's samples, and what the causes so far predict for them.
struct State {
  int samples;
  int bad;
  std::int64_t path_hazard;
  std::int64_t sample_hazard;

  auto operator<=>(const State&) const = default;

  State with(std::size_t mode, int sign) const {
    return {samples, bad, path_hazard + sign * hazard_of(kFaultModes[mode].path_share),
            sample_hazard + sign * hazard_of(kFaultModes[mode].sample_share)};
  }

  double log_likelihood() const {
    constexpr double kGoodSampleOnBadPath = 0.01;
    const auto given = [&](double chance, double good) {
      return std::log(chance) + bad * std::log1p(-good) + (samples - bad) * std::log(good);
    };
    const double clear = std::exp(-1e-6 * static_cast<double>(path_hazard));
    const double good = std::exp(-1e-6 * static_cast<double>(sample_hazard));
    const auto [low, high] =
        std::minmax({given(clear, good), given(1 - clear, good * kGoodSampleOnBadPath)});
    return high + std::log1p(std::exp(low - high));
  }
};

class Search {
 public:
  Search(std::span<const PathCounts> paths, std::span<const SuspectPart> candidates,
         double base_rate)
      : paths_(paths),
        candidates_(candidates),
        first_crossing_(paths.size() + 1),
        gains_(2 * candidates.size()),
        is_chosen_(candidates.size()) {
    const std::int64_t base = hazard_of(base_rate);
    for (const PathCounts& path : paths) state_.push_back(id_of({path.samples, path.bad, 0, base}));
    for_each_crossing([&](std::size_t, std::size_t path) { ++first_crossing_[path]; });
    std::partial_sum(first_crossing_.begin(), first_crossing_.end(), first_crossing_.begin());
    crossings_.resize(first_crossing_.back());
    for_each_crossing([&](std::size_t way, std::size_t path) {
      crossings_[--first_crossing_[path]] = static_cast<std::uint32_t>(way);
      const Gains& gains = states_[state_[path]].gains;
      for (std::size_t mode = 0; mode < kModes; ++mode) gains_[way][mode] += gains[mode];
    });
  }

  /// One wide cause, once chosen, leaves too little to gain for the narrow ones that it
  /// replaces. So the search is made twice, the second time with the narrow ones first.
  std::vector<LikelyCause> run(double tentative_margin) && {
    // More of them only fit the details of a wide fault.
    constexpr std::size_t kMostExtraCauses = 4;
    settle();
    const std::vector<Choice> first = chosen_;
    const double first_score = score_;
    if (std::ranges::any_of(
            first, [&](const Choice& one) { return candidates_[one.candidate].is_wide; })) {
      replace_all({});
      add_causes(/*wide_too=*/false);
      settle();
      if (score_ < first_score || chosen_.size() > first.size() + kMostExtraCauses) {
        replace_all(first);
      }
    }
    std::vector<LikelyCause> causes;
    for (const Choice& choice : chosen_) {
      apply(choice, -1);
      causes.push_back(weigh(choice));
      apply(choice, 1);
    }
    for (std::size_t candidate = 0; candidate < candidates_.size(); ++candidate) {
      const Choice form = best_form(candidate);
      if (is_chosen_[candidate] || net(form) <= -tentative_margin) continue;
      causes.push_back({static_cast<int>(candidate), form.ways, static_cast<int>(form.mode),
                        std::min(net(form), 0.0)});
    }
    return causes;
  }

 private:
  struct Choice {
    std::size_t candidate = 0;
    Ways ways = kBothWays;
    std::size_t mode = 0;
    double gain = kImpossible;
  };

  struct KnownState {
    State state;
    Gains gains;  // from one more cause, by its mode
  };

  void for_each_crossing(const auto& visit) const {
    for (std::size_t way = 0; way < gains_.size(); ++way) {
      for (const int path : candidates_[way / 2].paths[way % 2]) {
        visit(way, static_cast<std::size_t>(path));
      }
    }
  }

  std::span<const std::uint32_t> crossings_of(std::size_t path) const {
    return std::span(crossings_)
        .subspan(first_crossing_[path], first_crossing_[path + 1] - first_crossing_[path]);
  }

  void for_each_path(const Choice& choice, const auto& visit) const {
    for (std::size_t way = 0; way < 2; ++way) {
      if ((choice.ways >> way & 1) == 0) continue;
      for (const int path : candidates_[choice.candidate].paths[way]) {
        visit(static_cast<std::size_t>(path));
      }
    }
  }

  /// Millions of paths have only a few states between them.
  std::uint32_t id_of(const State& state) {
    const auto [entry, is_new] = ids_.try_emplace(state, states_.size());
    if (is_new) {
      Gains& gains = states_.emplace_back(KnownState{state, {}}).gains;
      for (std::size_t mode = 0; mode < kModes; ++mode) {
        gains[mode] = state.with(mode, 1).log_likelihood() - state.log_likelihood();
      }
    }
    return entry->second;
  }

  void apply(const Choice& choice, int sign) {
    if (sign > 0) score_ += gain_now(choice) - candidates_[choice.candidate].cost;
    is_chosen_[choice.candidate] = sign > 0;
    std::map<std::uint32_t, std::pair<std::uint32_t, Gains>> steps;
    for_each_path(choice, [&](std::size_t path) {
      const auto [entry, is_new] = steps.try_emplace(state_[path]);
      auto& [next, change] = entry->second;
      if (is_new) {
        next = id_of(states_[state_[path]].state.with(choice.mode, sign));
        std::ranges::transform(states_[next].gains, states_[state_[path]].gains, change.begin(),
                               std::minus());
      }
      state_[path] = next;
      for (const std::uint32_t way : crossings_of(path)) {
        for (std::size_t mode = 0; mode < kModes; ++mode) gains_[way][mode] += change[mode];
      }
    });
    if (sign < 0) score_ -= gain_now(choice) - candidates_[choice.candidate].cost;
  }

  void replace_all(std::vector<Choice> choices) {
    for (const Choice& old : std::exchange(chosen_, std::move(choices))) apply(old, -1);
    for (const Choice& choice : chosen_) apply(choice, 1);
  }

  void settle() {
    constexpr int kMostPasses = 6;
    for (int pass = 0; pass < kMostPasses; ++pass) {
      add_causes(/*wide_too=*/true);
      if (!choose_again()) break;
    }
  }

  double gain_now(const Choice& choice) const {
    return gain_of(choice.candidate, choice.ways, choice.mode);
  }

  double gain_of(std::size_t candidate, Ways ways, std::size_t mode) const {
    return (ways == kIn ? 0 : gains_[2 * candidate][mode]) +
           (ways == kOut ? 0 : gains_[2 * candidate + 1][mode]);
  }

  /// The steady mode comes first and wins a tie, as do both ways.
  Choice best_form(std::size_t candidate) const {
    constexpr double kTie = 0.05;
    Choice best{candidate};
    for (std::size_t mode = 0; mode < kModes; ++mode) {
      if ((candidates_[candidate].modes >> mode & 1) == 0) continue;
      for (const Ways ways : {kBothWays, kOut, kIn}) {
        const double gain = gain_of(candidate, ways, mode);
        if (gain > best.gain + kTie) best = {candidate, ways, mode, gain};
        if (!candidates_[candidate].has_ways) break;
      }
    }
    return best;
  }

  double net(const Choice& choice) const {
    return choice.gain - candidates_[choice.candidate].cost;
  }
  bool is_free(std::size_t candidate) const {
    return !is_chosen_[candidate] && candidates_[candidate].is_eligible;
  }

  /// A cause only lowers the gains of others, so a gain in the queue is an upper bound.
  void add_causes(bool wide_too) {
    std::priority_queue<std::pair<double, std::size_t>> queue;
    const auto offer = [&](std::size_t candidate) {
      const double score = net(best_form(candidate));
      if (score > 0 && is_free(candidate) && (wide_too || !candidates_[candidate].is_wide)) {
        queue.emplace(score, candidate);
      }
    };
    for (std::size_t candidate = 0; candidate < candidates_.size(); ++candidate) offer(candidate);
    while (!queue.empty()) {
      const auto [bound, candidate] = queue.top();
      queue.pop();
      const Choice choice = best_form(candidate);
      if (net(choice) < bound) {
        offer(candidate);
      } else {
        apply(chosen_.emplace_back(choice), 1);
      }
    }
  }

  /// The candidates on the bad paths of a choice, itself among them.
  std::vector<std::size_t> neighbours_of(const Choice& choice) const {
    std::vector<std::size_t> neighbours;
    for_each_path(choice, [&](std::size_t path) {
      if (paths_[path].bad == 0) return;
      for (const std::uint32_t way : crossings_of(path)) neighbours.push_back(way / 2);
    });
    std::ranges::sort(neighbours);
    neighbours.erase(std::unique(neighbours.begin(), neighbours.end()), neighbours.end());
    return neighbours;
  }

  /// A greedy choice may be wrong once later ones are known. Returns whether any was.
  bool choose_again() {
    bool changed = false;
    for (const Choice& old : std::exchange(chosen_, {})) {
      apply(old, -1);
      Choice best = best_form(old.candidate);
      for (const std::size_t other : neighbours_of(old)) {
        const Choice choice = best_form(other);
        if (is_free(other) && net(choice) > net(best) + 1e-6) best = choice;
      }
      if (net(best) > 0) apply(chosen_.emplace_back(best), 1);
      changed |= net(best) <= 0 || std::tie(best.candidate, best.ways, best.mode) !=
                                       std::tie(old.candidate, old.ways, old.mode);
    }
    return changed;
  }

  /// With the choice taken out. Only samples, and no cost, set a fault ahead of another.
  LikelyCause weigh(Choice choice) const {
    choice.gain = gain_now(choice);
    LikelyCause cause{static_cast<int>(choice.candidate),
                      choice.ways,
                      static_cast<int>(choice.mode),
                      net(choice),
                      {},
                      -kImpossible};
    for (const std::size_t other : neighbours_of(choice)) {
      if (candidates_[other].subject == candidates_[choice.candidate].subject) continue;
      if (candidates_[other].is_wide && !candidates_[other].is_eligible) continue;
      const Choice rival = best_form(other);
      if (candidates_[other].is_benign) {
        cause.score = std::min(cause.score, net(choice) - net(rival));
      } else if (choice.gain - rival.gain < cause.lead_over_rival) {
        cause.rival = static_cast<int>(other);
        cause.lead_over_rival = choice.gain - rival.gain;
      }
    }
    return cause;
  }

  std::span<const PathCounts> paths_;
  std::span<const SuspectPart> candidates_;
  std::map<State, std::uint32_t> ids_;
  std::vector<KnownState> states_;
  std::vector<std::uint32_t> state_;  // by path
  // A "way" is twice a candidate's index, plus one for the way in.
  std::vector<std::size_t> first_crossing_;  // by path
  std::vector<std::uint32_t> crossings_;     // the ways that each path crosses
  std::vector<Gains> gains_;                 // by way
  std::vector<bool> is_chosen_;              // by candidate
  std::vector<Choice> chosen_;
  double score_ = 0;  // of all of them together
};

}  // namespace

std::vector<LikelyCause> find_causes(std::span<const PathCounts> paths,
                                     std::span<const SuspectPart> candidates, double base_rate,
                                     double tentative_margin) {
  return Search(paths, candidates, base_rate).run(tentative_margin);
}

}  // namespace collbench
