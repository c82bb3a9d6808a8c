#include "collectives/analysis/history/compare.hpp"

#include <algorithm>
#include <cmath>

#include "collectives/analysis/history/changes.hpp"
#include "collectives/analysis/history/comparison_findings.hpp"
#include "collectives/analysis/history/merge.hpp"
#include "collectives/analysis/history/verdicts.hpp"
#include "collectives/core/append.hpp"

namespace collbench {
namespace {

struct JudgedRuns {
  Runs runs;  // oldest first, and the new ones last
  std::vector<Judgement> judgements;
  std::vector<CaseComparison> unmatched;  // the cases that only one side has
};

JudgedRuns judge_runs(std::span<const Report> fresh, const BaselineChoice& choice,
                      double threshold) {
  JudgedRuns judged{choice.used};
  append(judged.runs, choice.slow);
  sort_by_start(judged.runs);
  std::vector<RunRole> roles;
  for (const Report* run : judged.runs) {
    roles.push_back(std::ranges::count(choice.slow, run) > 0 ? RunRole::slow : RunRole::baseline);
  }
  for (const Report& launch : fresh) judged.runs.push_back(&launch);
  roles.resize(judged.runs.size(), RunRole::fresh);

  std::vector<CaseHistory> common;
  for (CaseHistory& history : match_cases(judged.runs)) {
    const auto launches = [&](RunRole role) {
      return static_cast<int>(std::ranges::count(
          history.times, role, [&](const LaunchTime& time) { return roles[time.launch]; }));
    };
    CaseComparison alone{.case_id = history.result->case_id,
                         .baseline_launches = launches(RunRole::baseline),
                         .new_launches = launches(RunRole::fresh)};
    const bool is_new = alone.baseline_launches == 0;
    if (!is_new && alone.new_launches > 0) {
      common.push_back(std::move(history));
    } else if (!is_new || alone.new_launches > 0) {
      alone.verdict = is_new ? CaseVerdict::added : CaseVerdict::missing;
      (is_new ? alone.new_us : alone.baseline_us) = history.result->time_us.typical();
      judged.unmatched.push_back(std::move(alone));
    }
  }
  if (common.empty()) {
    throw UsageError(
        "the new run did not measure any case of the baseline. Run the same cases again.");
  }
  judged.judgements = judge_cases(common, roles, judged.runs, threshold);
  return judged;
}

/// `fresh` may be the report itself.
void compare_into(Report& report, std::span<const Report> fresh, const Baselines& baselines) {
  BaselineChoice choice = choose_baselines(fresh, baselines);
  if (choice.used.empty()) {
    report.findings.push_back(
        make_finding(Reason::no_baseline_since,
                     {{"since", baselines.since}, {"cluster", cluster_of(fresh.front())}}));
    return;
  }
  JudgedRuns judged = judge_runs(fresh, choice, baselines.threshold);
  Comparison comparison{.threshold = baselines.threshold,
                        .left_out = std::move(choice.left_out),
                        .cases = std::move(judged.unmatched)};
  for (const Judgement& judgement : judged.judgements) {
    comparison.cases.push_back(judgement.compared);
  }
  std::ranges::stable_sort(comparison.cases, {}, [](const CaseComparison& one) {
    return std::pair(one.verdict, -std::abs(one.change.value_or(0)));
  });
  for (const Report& launch : fresh) {
    if (launch.run.source) append_once(comparison.new_files, *launch.run.source);
  }
  for (const Report* launch : choice.used) {
    append_once(comparison.baseline_files, launch_name(*launch));
  }
  sort_by_start(choice.used);
  comparison.changes = environment_changes(report, choice.used);
  append(report.findings, regression_findings(judged.judgements, judged.runs, fresh.size()));
  append(report.findings, limits_of_comparison(comparison, fresh, choice));
  report.comparison = std::move(comparison);
}

/// A saved run may hold the verdict of an earlier comparison, or its place in a history.
Report without_comparison(Report report) {
  const std::size_t errors = remove_comparison_findings(report.findings);
  if (errors > 0 && report.status != Status::incomplete) set_status(report);
  report.comparison.reset();
  report.history.reset();
  report.side_by_side.reset();
  return report;
}

}  // namespace

void compare_with_baselines(Report& report, const Baselines& baselines) {
  compare_into(report, {&report, 1}, baselines);
}

Report compare_launches(std::span<const Report> fresh, const Baselines& baselines) {
  Report report = without_comparison(fresh.front());
  for (const Report& launch : fresh.subspan(1)) absorb(report, without_comparison(launch));
  const Report own_verdict{.status = report.status, .exit_code = report.exit_code};
  try {
    compare_into(report, fresh, baselines);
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

std::set<std::string> cases_to_retest(const Report& report, const Baselines& baselines) {
  const BaselineChoice choice = choose_baselines({&report, 1}, baselines);
  if (choice.used.empty()) return {};
  const std::vector<Judgement> all =
      judge_runs({&report, 1}, choice, baselines.threshold).judgements;
  std::set<std::string> ids;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!all[i].is_suspect) continue;
    for (std::size_t near = i > 0 ? i - 1 : 0; near < std::min(i + 2, all.size()); ++near) {
      if (in_one_sweep(all[i], all[near])) ids.insert(all[near].compared.case_id);
    }
  }
  return ids;
}

}  // namespace collbench
