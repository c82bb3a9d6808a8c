#include "collectives/analysis/history/verdicts.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "collectives/analysis/history/changes.hpp"
#include "collectives/analysis/history/modes.hpp"

namespace collbench {
namespace {

/// Rounding in logarithms must not push a change of exactly the threshold over it.
constexpr double kRounding = 1 + 1e-9;

double limit_ratio(const Shift& shift, double threshold) {
  return (1 + std::max(threshold, shift.noise)) * kRounding;
}

CaseVerdict verdict_of(const Shift& shift, double threshold) {
  const double ratio = shift.new_us / shift.baseline_us;
  const double size = std::max(ratio, 1 / ratio);
  if (size <= (1 + threshold) * kRounding) return CaseVerdict::unchanged;
  if (size <= limit_ratio(shift, threshold)) return CaseVerdict::inconclusive;
  return ratio > 1 ? CaseVerdict::regressed : CaseVerdict::improved;
}

/// One very slow new launch widens the noise, and must not hide a case that is slow in all.
std::vector<Shift> shifts_of(std::vector<CaseTimes> cases, double threshold) {
  std::vector<Shift> shifts = measure_shifts(cases);
  if (std::ranges::all_of(cases, [](const CaseTimes& one) { return one.fresh.size() == 1; })) {
    return shifts;
  }
  for (CaseTimes& times : cases) {
    times.fresh = {std::ranges::min(times.fresh, {}, &LaunchTime::time_us)};
  }
  const std::vector<Shift> fastest = measure_shifts(cases);
  for (std::size_t i = 0; i < shifts.size(); ++i) {
    if (verdict_of(shifts[i], threshold) != CaseVerdict::regressed &&
        verdict_of(fastest[i], threshold) == CaseVerdict::regressed) {
      shifts[i] = fastest[i];
    }
  }
  return shifts;
}

/// By case, the later measurements of those that have any.
using Retests = std::map<std::size_t, std::span<const double>>;

Retests retests_of(std::span<const CaseHistory> cases, std::span<const RunRole> roles,
                   const Runs& runs) {
  std::unordered_map<std::string_view, std::size_t> index_by_id;
  for (std::size_t i = 0; i < cases.size(); ++i) index_by_id[cases[i].result->case_id] = i;
  Retests retests;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (roles[run] != RunRole::fresh) continue;
    for (const Result& result : runs[run]->results) {
      const auto found = index_by_id.find(result.case_id);
      if (result.retests_us.empty() || !is_timed(result) || found == index_by_id.end()) continue;
      retests[found->second] = result.retests_us;
    }
  }
  return retests;
}

/// The run with which a case entered its slow mode, if it is there now and that is a slowdown.
std::optional<std::size_t> start_of_slowdown(const CaseHistory& history, const CaseTimes& times,
                                             const Modes& modes,
                                             std::optional<std::size_t> latest_change) {
  const auto is_slow = [&](const LaunchTime& time) { return log_time(time) > modes.boundary; };
  const auto stay = std::find_if_not(history.times.rbegin(), history.times.rend(), is_slow).base();
  const auto launches = static_cast<std::size_t>(history.times.end() - stay);
  if (launches < times.fresh.size()) return std::nullopt;
  std::size_t longest = 0, length = 0;
  for (const LaunchTime& time : times.baseline) {
    length = time.launch < stay->launch && is_slow(time) ? length + 1 : 0;
    longest = std::max(longest, length);
  }
  // Several new launches count as one run.
  return is_a_slowdown(launches + 1 - times.fresh.size(), longest, latest_change >= stay->launch)
             ? std::optional(stay->launch)
             : std::nullopt;
}

class Judge {
 public:
  Judge(std::vector<Reference> references, Retests retests, double threshold)
      : references_(std::move(references)), retests_(std::move(retests)), threshold_(threshold) {
    std::vector<CaseTimes> folded, fast;
    for (const Reference& reference : references_) {
      const std::optional<Modes> modes = split_modes(log_times(reference.times.baseline));
      // Modes narrow the noise, which a few baselines alone cannot justify.
      const bool is_trusted =
          reference.times.baseline.size() >= kEnoughForModes || retests_.contains(modes_.size());
      modes_.push_back(modes && modes->slow_count >= 2 && is_trusted ? modes : std::nullopt);
      const auto is_slow = [&](const LaunchTime& time) {
        return modes && log_time(time) > modes->boundary;
      };
      std::erase_if(fast.emplace_back(reference.times).baseline, is_slow);
      for (LaunchTime& time : folded.emplace_back(reference.times).baseline) {
        if (modes_.back() && is_slow(time)) time.time_us /= std::exp(modes->offset);
      }
    }
    const bool differ = !std::ranges::equal(fast, folded, [](const auto& one, const auto& other) {
      return one.baseline.size() == other.baseline.size();
    });
    of_both_modes_ = shifts_of(std::move(folded), threshold);
    of_fast_mode_ = differ ? shifts_of(std::move(fast), threshold) : of_both_modes_;
    count_slow_cases();
  }

  Judgement judge(std::size_t index, const CaseHistory& history,
                  std::optional<std::size_t> latest_change) const {
    const Result& result = *history.result;
    Reference reference = references_[index];
    const double best_us = std::exp(best_of(index));
    const bool lasts = reference.lasting_limit_us && best_us > *reference.lasting_limit_us;
    const std::optional<Modes>& modes = modes_[index];
    const auto start = modes && !lasts
                           ? start_of_slowdown(history, reference.times, *modes, latest_change)
                           : std::nullopt;
    reference.first_slow_run = start.value_or(reference.first_slow_run);
    const ModeShift in_mode =
        start || (modes && lasts) ? ModeShift{of_fast_mode_[index]} : shift_of(index);
    const Shift& shift = in_mode.shift;
    const auto limit_us = [&](const Shift& of) {
      return of.baseline_us * limit_ratio(of, threshold_);
    };
    return {
        {.case_id = result.case_id,
         .verdict = lasts ? CaseVerdict::regressed : verdict_of(shift, threshold_),
         .baseline_us = shift.baseline_us,
         .new_us = shift.new_us,
         .change = shift.new_us / shift.baseline_us - 1,
         .detectable_slowdown = shift.noise,
         .baseline_launches = static_cast<int>(reference.times.baseline.size()),
         .new_launches = static_cast<int>(reference.times.fresh.size())},
        &result,
        reference,
        false,
        shift.new_us > std::min({limit_us(of_both_modes_[index]), limit_us(of_fast_mode_[index]),
                                 reference.lasting_limit_us.value_or(HUGE_VAL)}),
        in_mode.slow_mode};
  }

 private:
  struct ModeShift {
    Shift shift;
    std::optional<double> slow_mode;  // as in Judgement
  };

  /// Of the cases that have two modes.
  struct SlowCases {
    double slow = 0;
    double all = 0;

    double share_without(bool is_slow) const {
      return all > 1 ? (slow - (is_slow ? 1 : 0)) / (all - 1) : 0;
    }
  };

  double best_of(std::size_t index) const {
    return std::ranges::min(log_times(references_[index].times.fresh));
  }

  void count_slow_cases() {
    for (std::size_t i = 0; i < modes_.size(); ++i) {
      if (!modes_[i]) continue;
      const auto count = [&](SlowCases& cases, double value) {
        ++cases.all;
        if (value > modes_[i]->boundary) ++cases.slow;
      };
      count(new_slow_cases_, best_of(i));
      for (const LaunchTime& time : references_[i].times.baseline) {
        count(slow_cases_[time.launch], log_time(time));
      }
    }
  }

  /// Whether baselines had this case in its slow mode with about as few other slow cases.
  bool has_been_slow_with(std::size_t index, double share) const {
    constexpr double kSimilarShare = 0.25;
    const auto times =
        std::ranges::count_if(references_[index].times.baseline, [&](const LaunchTime& time) {
          return log_time(time) > modes_[index]->boundary &&
                 slow_cases_.at(time.launch).share_without(true) <= share + kSimilarShare;
        });
    return times >= (retests_.contains(index) ? 2 : 1);
  }

  /// Whether two cases were in the same mode in nearly all baselines.
  bool switch_together(std::size_t first, std::size_t second) const {
    constexpr double kMostDisagreement = 0.2;
    const std::vector<LaunchTime>& others = references_[second].times.baseline;
    double differing = 0;
    for (const LaunchTime& time : references_[first].times.baseline) {
      const auto other = std::ranges::find(others, time.launch, &LaunchTime::launch);
      if (other == others.end()) continue;
      differing += (log_time(time) > modes_[first]->boundary) !=
                   (log_time(*other) > modes_[second]->boundary);
    }
    return differing <= kMostDisagreement * static_cast<double>(others.size());
  }

  /// Whether the fast mode came while this case was measured again, going by the cases that were
  /// measured with it and share its modes. Empty if there are none.
  std::optional<bool> had_fast_mode(std::size_t index) const {
    if (!retests_.contains(index)) return std::nullopt;
    std::optional<bool> had;
    for (const auto& [other, times_us] : retests_) {
      if (other == index || !modes_[other] || !switch_together(index, other)) continue;
      const double boundary_us = std::exp(modes_[other]->boundary);
      // Once may have been too brief for this case to see.
      const auto fast =
          std::ranges::count_if(times_us, [&](double us) { return us < boundary_us; });
      had = had.value_or(false) || fast >= 2;
    }
    return had;
  }

  /// A launch is in the slow mode when most cases are. Then it is compared with that mode.
  ModeShift shift_of(std::size_t index) const {
    Shift shift = of_both_modes_[index];
    // Outliers do not repeat, so the baselines' own are no measure for a case that did.
    const Shift& in_fast_mode = retests_.contains(index) ? of_fast_mode_[index] : shift;
    if (!modes_[index]) return {in_fast_mode};
    const std::optional<bool> was_fast = had_fast_mode(index);
    if (was_fast == true) return {in_fast_mode};
    const double factor = std::exp(modes_[index]->offset);
    const bool is_slow = best_of(index) > modes_[index]->boundary;
    const double share = new_slow_cases_.share_without(is_slow);
    const bool launch_is_slow = share >= 0.5 || (is_slow && was_fast == false);
    if (is_slow && launch_is_slow) {
      shift.baseline_us *= factor;
      // The first measurement may have been in the fast mode.
      if (was_fast == false) shift.new_us = std::ranges::min(retests_.at(index));
      return {shift, factor};
    }
    if (!launch_is_slow && !(is_slow && has_been_slow_with(index, share))) return {in_fast_mode};
    shift.noise = (1 + shift.noise) * factor - 1;
    return {shift};
  }

  std::vector<Reference> references_;
  Retests retests_;
  double threshold_;
  std::vector<std::optional<Modes>> modes_;
  std::vector<Shift> of_both_modes_;  // with the slow mode moved onto the fast one
  std::vector<Shift> of_fast_mode_;
  std::map<std::size_t, SlowCases> slow_cases_;  // by baseline
  SlowCases new_slow_cases_;
};

/// The sizes on both sides of a case are measured with it, so they show what the machine was doing.
/// Where they are no slower than before, the case should keep up with them. That finds a slow case
/// among noisy baselines, and in a fast mode that no baseline has shown.
void compare_with_neighbours(std::vector<Judgement>& judgements, double threshold) {
  constexpr double kLeastNoise = 0.5;  // modes do not affect all sizes alike
  constexpr double kMostNoise = 1;
  std::vector<double> ratios;
  ratios.reserve(judgements.size());
  for (const Judgement& one : judgements) ratios.push_back(1 + one.compared.change.value());
  for (std::size_t i = 1; i + 1 < judgements.size(); ++i) {
    Judgement& own = judgements[i];
    CaseComparison& compared = own.compared;
    const double factor = std::max(ratios[i - 1], ratios[i + 1]);
    const double slowdown = ratios[i] / factor - 1;
    const double noise = std::clamp(compared.detectable_slowdown.value(), kLeastNoise, kMostNoise);
    if (factor > 1 || compared.verdict == CaseVerdict::regressed ||
        slowdown <= std::max(threshold, noise) ||
        !in_one_sweep(judgements[i - 1], judgements[i + 1])) {
      continue;
    }
    own.is_suspect = true;
    // In one pass, the mode may simply have changed between the sizes.
    if (own.result->retests_us.empty()) continue;
    own.is_scaled = true;
    compared.verdict = CaseVerdict::regressed;
    compared.baseline_us = compared.baseline_us.value() * factor;
    compared.change = slowdown;
    compared.detectable_slowdown = noise;
  }
}

/// A slow mode and a slowdown to its level look alike, so passing against it decides nothing.
void compare_with_fast_mode(Judgement& judgement, double threshold) {
  CaseComparison& compared = judgement.compared;
  if (!judgement.slow_mode || compared.verdict == CaseVerdict::regressed) return;
  const double factor = *judgement.slow_mode;
  const double limit = 1 + std::max(threshold, compared.detectable_slowdown.value());
  const Shift shift{compared.baseline_us.value() / factor, compared.new_us.value(),
                    limit * factor - 1};
  compared.change = shift.new_us / shift.baseline_us - 1;
  compared.verdict =
      compared.change > threshold ? CaseVerdict::inconclusive : CaseVerdict::unchanged;
  compared.baseline_us = shift.baseline_us;
  compared.detectable_slowdown = shift.noise;
}

}  // namespace

bool in_one_sweep(const Judgement& first, const Judgement& second) {
  return sweep_id(first.result->key) == sweep_id(second.result->key);
}

std::vector<Judgement> judge_cases(std::span<const CaseHistory> cases,
                                   std::span<const RunRole> roles, const Runs& runs,
                                   double threshold) {
  const std::optional<std::size_t> changed = latest_change(runs);
  const Judge judge(choose_references(cases, roles, changed, threshold),
                    retests_of(cases, roles, runs), threshold);
  std::vector<Judgement> judgements;
  judgements.reserve(cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    judgements.push_back(judge.judge(i, cases[i], changed));
  }
  // A new library may well speed up some sizes and not others.
  const auto earlier = std::ranges::find(roles, RunRole::fresh) - roles.begin();
  if (environment_changes(*runs.back(), {runs.begin(), runs.begin() + earlier}).empty()) {
    compare_with_neighbours(judgements, threshold);
  }
  for (Judgement& judgement : judgements) compare_with_fast_mode(judgement, threshold);
  return judgements;
}

}  // namespace collbench
