#include "collectives/analysis/tuning/race.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "collectives/analysis/history/noise.hpp"
#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

constexpr std::size_t kDefault = 0;
constexpr std::size_t kRounds = 3;

class Race {
 public:
  Race(TunedCase& tuned, const RaceRules& rules, const std::function<Result(const Trial&)>& measure)
      : tuned_(tuned), rules_(rules), measure_(measure), calls_(tuned.candidates.size()) {}

  void run() {
    for (std::size_t i = 0; i < tuned_.candidates.size(); ++i) screen(i);
    for (std::size_t round = 0; round < kRounds && works(kDefault); ++round) run_round(round);
    for (const std::size_t challenger : challengers()) {
      if (loses_in_isolation(challenger)) continue;
      confirm(challenger);
      if (works(challenger)) return;  // trying the next would give noise a second chance
    }
  }

 private:
  Candidate& candidate(std::size_t index) const { return tuned_.candidates[index]; }

  bool works(std::size_t index) const {
    const CandidateStatus status = candidate(index).status;
    return status == CandidateStatus::measured || status == CandidateStatus::dropped;
  }

  /// Empty when the candidate is refused or wrong, or was before.
  std::optional<TimeStatistics> measure(const Trial& trial) {
    if (!works(trial.candidate)) return std::nullopt;
    const Result result = measure_(trial);
    if (is_timed(result)) return result.time_us;
    Candidate& out = candidate(trial.candidate);
    out.status = failed(result) ? CandidateStatus::wrong : CandidateStatus::skipped;
    out.reason = result.reason;
    out.time_us.reset();
    return std::nullopt;
  }

  std::optional<double> time_us(std::size_t index, bool isolated = false) {
    const auto time = measure({index, calls_[index], isolated});
    return time ? time->typical() : std::nullopt;
  }

  void add_round(std::size_t index, double time_us) {
    Candidate& one = candidate(index);
    one.rounds_us.push_back(time_us);
    one.time_us = median_of(one.rounds_us);
  }

  /// Two calls show whether it works, and how many calls a measurement can afford. Where calls are
  /// long, they are a round already.
  void screen(std::size_t index) {
    constexpr double kFewestCalls = 3;
    constexpr double kCallsOfRun = 12;
    constexpr double kBudgets = 4;
    const auto time = measure({index, 2});
    if (!time) return;
    // The first of two pipelined calls also fills the pipeline.
    const double call_us = time->min.value_or(time->typical().value());
    const double calls = kBudgets * Microseconds(rules_.budget).count() / call_us;
    if (calls >= kCallsOfRun) return;
    calls_[index] = static_cast<std::uint64_t>(std::max(kFewestCalls, calls));
    add_round(index, call_us);
  }

  void drop_losers() {
    constexpr double kMarginOfOneRound = 1.5;
    constexpr double kMarginOfMore = 1.15;
    double best_us = HUGE_VAL;
    for (const Candidate& one : tuned_.candidates) {
      best_us = std::min(best_us, one.time_us.value_or(HUGE_VAL));
    }
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      Candidate& one = candidate(i);
      // A brief measurement is easily spoiled by other load.
      if (!works(i) || one.rounds_us.size() < (calls_[i] ? 1U : 2U)) continue;
      const double margin = one.rounds_us.size() == 1 ? kMarginOfOneRound : kMarginOfMore;
      if (std::ranges::min(one.rounds_us) > margin * best_us) one.status = CandidateStatus::dropped;
    }
  }

  void run_round(std::size_t round) {
    drop_losers();
    std::vector<std::size_t> order;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (candidate(i).status == CandidateStatus::measured) order.push_back(i);
    }
    if (order.size() == 1 && candidate(order.front()).time_us) return;
    if (round % 2 == 1) std::ranges::reverse(order);
    for (const std::size_t index : order) {
      if (candidate(index).rounds_us.size() == kRounds) continue;
      if (const auto time = time_us(index)) add_round(index, *time);
    }
  }

  /// Those that seem to beat the default, the best first.
  std::vector<std::size_t> challengers() const {
    constexpr double kTie = 1.03;
    std::vector<std::size_t> faster;
    for (std::size_t i = 1; i < calls_.size(); ++i) {
      const std::optional<double> time = candidate(i).time_us;
      if (time && *time * (1 + rules_.threshold) < candidate(kDefault).time_us) faster.push_back(i);
    }
    std::ranges::stable_sort(faster, {}, [&](std::size_t i) {
      return candidate(i).time_us.value() /
             (candidate(i).algorithm == rules_.previous_winner ? kTie : 1);
    });
    return faster;
  }

  /// Calls in a row can overlap, so a long chain of ranks may win there and still slow down a
  /// program that makes one call at a time.
  bool loses_in_isolation(std::size_t index) {
    constexpr double kMargin = 1.1;
    if (!rules_.is_pipelined) return false;
    double least = HUGE_VAL;
    for (int attempt = 0; attempt < 2 && least > kMargin; ++attempt) {
      const auto usual = time_us(kDefault, true);
      const auto own = time_us(index, true);
      if (!usual || !own) return true;
      least = std::min(least, *own / *usual);
    }
    if (least <= kMargin) return false;
    candidate(index).reason =
        fmt::format("a single call takes {:.2f} times as long as with the default", least);
    return true;
  }

  /// The best of many looks better than it is, so none of the earlier times counts here.
  void confirm(std::size_t index) {
    constexpr std::size_t kUsualPairs = 8;
    constexpr std::size_t kMostPairs = 32;
    constexpr double kFalseAlarmsOfOneLook = 0.002;
    const double least_gain = std::log1p(rules_.threshold);
    std::vector<double> usual, gains;  // logarithms
    while (gains.size() < kMostPairs) {
      const bool default_is_first = gains.size() % 2 == 0;
      const auto first = time_us(default_is_first ? kDefault : index);
      const auto second = time_us(default_is_first ? index : kDefault);
      if (!first || !second) return;
      usual.push_back(std::log(default_is_first ? *first : *second));
      gains.push_back(usual.back() - std::log(default_is_first ? *second : *first));
      if (gains.size() < 2) continue;

      const auto pairs = static_cast<double>(gains.size());
      const double gain = std::accumulate(gains.begin(), gains.end(), 0.0) / pairs;
      Scatter scatter{.degrees_of_freedom = static_cast<int>(gains.size()) - 1};
      for (const double one : gains) scatter.sum_of_squares += std::pow(one - gain, 2);
      const double noise = noise_bounds({&scatter, 1}, kFalseAlarmsOfOneLook)[0] / std::sqrt(pairs);
      tuned_.default_us = std::exp(std::accumulate(usual.begin(), usual.end(), 0.0) / pairs);
      tuned_.speedup = std::exp(gain);
      tuned_.tuned_us = *tuned_.default_us / *tuned_.speedup;
      tuned_.noise = std::expm1(noise);
      if (gain > std::max(least_gain, noise)) {
        tuned_.recommended = candidate(index).algorithm;
        return;
      }
      if (gains.size() > 2 && gain < least_gain / 2) break;
      // On a noisy network, go on only while the gain could pass the noise by the last pair.
      const double last_noise = noise * std::sqrt(pairs / kMostPairs);
      if (gains.size() >= kUsualPairs && gain < std::max(least_gain, last_noise)) break;
    }
    candidate(index).reason = "a second measurement did not confirm that it is faster";
  }

  TunedCase& tuned_;
  const RaceRules& rules_;
  const std::function<Result(const Trial&)>& measure_;
  std::vector<std::optional<std::uint64_t>> calls_;  // of each candidate's measurements
};

}  // namespace

void run_race(TunedCase& tuned, const RaceRules& rules,
              const std::function<Result(const Trial&)>& measure) {
  Race(tuned, rules, measure).run();
}

}  // namespace collbench
