#include "collectives/analysis/history/compare.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_map>

#include "collectives/analysis/history/baselines.hpp"
#include "collectives/analysis/history/changes.hpp"
#include "collectives/analysis/history/comparison_findings.hpp"
#include "collectives/analysis/history/merge.hpp"
#include "collectives/analysis/history/shifts.hpp"
#include "collectives/core/append.hpp"

namespace collbench {
namespace {

using Launches = std::vector<const Report*>;

struct Occurrence {
  std::size_t launch;
  const Result* result;
};

struct MatchedCase {
  std::vector<Occurrence> baseline;
  std::vector<Occurrence> fresh;

  const Result& any() const { return *(fresh.empty() ? baseline : fresh).front().result; }
  bool is_common() const { return !baseline.empty() && !fresh.empty(); }
};

/// In the order of their sweeps and sizes.
std::vector<MatchedCase> match_cases(std::span<const Report> fresh, const Launches& baselines) {
  std::vector<MatchedCase> cases;
  std::unordered_map<std::string_view, std::size_t> index_by_id;
  std::size_t launch = 0;
  const auto add = [&](const Report& report, std::vector<Occurrence> MatchedCase::*side) {
    for (const Result& result : report.results) {
      if (!is_timed(result)) continue;
      const auto [entry, is_new] = index_by_id.try_emplace(result.case_id, cases.size());
      if (is_new) cases.emplace_back();
      (cases[entry->second].*side).push_back({launch, &result});
    }
    ++launch;
  };
  for (const Report& report : fresh) add(report, &MatchedCase::fresh);
  for (const Report* report : baselines) add(*report, &MatchedCase::baseline);

  std::vector<std::tuple<std::string, std::optional<std::uint64_t>, std::size_t>> order;
  order.reserve(cases.size());
  for (const MatchedCase& matched : cases) {
    order.emplace_back(sweep_id(matched.any().key), matched.any().key.bytes, order.size());
  }
  std::ranges::sort(order);
  std::vector<MatchedCase> sorted;
  sorted.reserve(cases.size());
  for (const auto& place : order) sorted.push_back(std::move(cases[std::get<2>(place)]));
  return sorted;
}

/// Medians, unless some launch has only a mean: other tools give no more.
CaseTimes times_of(const MatchedCase& matched) {
  const auto lacks_median = [](const Occurrence& seen) { return !seen.result->time_us.median; };
  const bool by_mean = std::ranges::any_of(matched.baseline, lacks_median) ||
                       std::ranges::any_of(matched.fresh, lacks_median);
  const auto time_of = [&](const Occurrence& seen) {
    constexpr double kIntervalInErrors = 2 * 1.96;
    const TimeStatistics& time = seen.result->time_us;
    LaunchTime launch{seen.launch,
                      (by_mean && time.mean > 0.0 ? time.mean : time.typical()).value_or(1)};
    if (time.ci_low > 0.0 && time.ci_high > time.ci_low) {
      launch.standard_error =
          std::log(time.ci_high.value_or(1) / time.ci_low.value_or(1)) / kIntervalInErrors;
    }
    return launch;
  };
  CaseTimes times;
  std::ranges::transform(matched.baseline, std::back_inserter(times.baseline), time_of);
  std::ranges::transform(matched.fresh, std::back_inserter(times.fresh), time_of);
  return times;
}

CaseComparison judged(const MatchedCase& matched, const Shift* shift, double threshold) {
  CaseComparison compared{.case_id = matched.any().case_id,
                          .baseline_launches = static_cast<int>(matched.baseline.size()),
                          .new_launches = static_cast<int>(matched.fresh.size())};
  if (shift == nullptr) {
    const bool is_new = matched.baseline.empty();
    compared.verdict = is_new ? CaseVerdict::added : CaseVerdict::missing;
    (is_new ? compared.new_us : compared.baseline_us) = matched.any().time_us.typical();
    return compared;
  }
  const double ratio = shift->new_us / shift->baseline_us;
  compared.baseline_us = shift->baseline_us;
  compared.new_us = shift->new_us;
  compared.change = ratio - 1;
  compared.detectable_slowdown = shift->noise;
  // Logarithms must not tip a change of exactly the threshold over it.
  const double bar = (1 + std::max(threshold, shift->noise)) * (1 + 1e-9);
  if (ratio > bar) compared.verdict = CaseVerdict::regressed;
  if (1 / ratio > bar) compared.verdict = CaseVerdict::improved;
  return compared;
}

std::vector<CaseTimes> with_only_the_fastest_new_launch(std::vector<CaseTimes> cases) {
  for (CaseTimes& times : cases) {
    times.fresh = {std::ranges::min(times.fresh, {}, &LaunchTime::time_us)};
  }
  return cases;
}

/// One very slow new launch widens the noise, and must not hide a case that is slow in all.
CaseComparison judged_twice(const MatchedCase& matched, const Shift& of_all,
                            const Shift& of_fastest, double threshold) {
  const CaseComparison all = judged(matched, &of_all, threshold);
  const CaseComparison fastest = judged(matched, &of_fastest, threshold);
  const bool is_hidden =
      all.verdict != CaseVerdict::regressed && fastest.verdict == CaseVerdict::regressed;
  return is_hidden ? fastest : all;
}

std::vector<CaseComparison> judge_cases(const std::vector<MatchedCase>& cases, double threshold) {
  std::vector<CaseTimes> times;
  for (const MatchedCase& matched : cases) {
    if (matched.is_common()) times.push_back(times_of(matched));
  }
  if (times.empty()) {
    throw UsageError(
        "the new run has no time for any case of the baseline. Run the same cases again.");
  }
  const std::vector<Shift> shifts = measure_shifts(times);
  const bool has_several_new =
      std::ranges::any_of(times, [](const CaseTimes& one) { return one.fresh.size() > 1; });
  const std::vector<Shift> fastest =
      has_several_new ? measure_shifts(with_only_the_fastest_new_launch(times)) : shifts;
  std::vector<CaseComparison> compared;
  compared.reserve(cases.size());
  std::size_t next = 0;
  for (const MatchedCase& matched : cases) {
    if (matched.is_common()) {
      compared.push_back(judged_twice(matched, shifts[next], fastest[next], threshold));
      ++next;
    } else {
      compared.push_back(judged(matched, nullptr, threshold));
    }
  }
  std::ranges::stable_sort(compared, {}, [](const CaseComparison& one) {
    return std::pair(one.verdict, -std::abs(one.change.value_or(0)));
  });
  return compared;
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (names.empty() || names.back() != name) names.push_back(name);
}

/// `fresh` may be the report itself.
void compare_into(Report& report, std::span<const Report> fresh, std::span<const Report> baselines,
                  double threshold) {
  BaselineChoice choice = choose_baselines(fresh, baselines);
  Comparison comparison{.threshold = threshold,
                        .left_out = std::move(choice.left_out),
                        .cases = judge_cases(match_cases(fresh, choice.used), threshold),
                        .changes = environment_changes(report, choice.used)};
  for (const Report& launch : fresh) {
    if (launch.run.source) add_once(comparison.new_files, *launch.run.source);
  }
  for (const Report* launch : choice.used) {
    add_once(comparison.baseline_files, launch_name(*launch));
  }
  append(report.findings, comparison_findings(comparison, fresh, choice));
  report.comparison = std::move(comparison);
}

/// A saved run may hold the verdict of an earlier comparison.
Report without_comparison(Report report) {
  if (!report.comparison) return report;
  remove_comparison_findings(report.findings);
  report.comparison.reset();
  if (report.status == Status::slow) set_status(report);
  return report;
}

}  // namespace

void compare_with_baselines(Report& report, std::span<const Report> baselines, double threshold) {
  compare_into(report, {&report, 1}, baselines, threshold);
}

Report compare_launches(std::span<const Report> fresh, std::span<const Report> baselines,
                        double threshold) {
  Report report = without_comparison(fresh.front());
  for (const Report& launch : fresh.subspan(1)) absorb(report, without_comparison(launch));
  const Report own_verdict{.status = report.status, .exit_code = report.exit_code};
  try {
    compare_into(report, fresh, baselines, threshold);
  } catch (const UsageError& error) {
    const bool is_broken =
        report.status == Status::wrong || report.status == Status::hung ||
        (report.exit_code != 0 && std::ranges::none_of(report.results, is_timed));
    if (!is_broken) throw;
    report.findings.push_back(make_finding(Reason::not_compared, {{"error", error.what()}}));
  }
  set_status(report);
  if (worse_exit_code(own_verdict.exit_code, report.exit_code) == own_verdict.exit_code) {
    report.status = own_verdict.status;
    report.exit_code = own_verdict.exit_code;
  }
  return report;
}

}  // namespace collbench
