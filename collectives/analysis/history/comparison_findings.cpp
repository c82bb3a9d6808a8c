#include "collectives/analysis/history/comparison_findings.hpp"

#include <algorithm>
#include <map>

#include "collectives/analysis/history/changes.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

using Cases = std::vector<const CaseComparison*>;

template <class Condition>
Cases cases_where(const Comparison& comparison, const Condition& holds) {
  Cases cases;
  for (const CaseComparison& compared : comparison.cases) {
    if (holds(compared)) cases.push_back(&compared);
  }
  return cases;
}

Cases cases_with(const Comparison& comparison, CaseVerdict verdict) {
  return cases_where(comparison, [&](const CaseComparison& one) { return one.verdict == verdict; });
}

/// The cases have one first slow run, and the worst comes first.
Finding regression_of(std::span<const Judgement* const> cases, const Runs& runs,
                      std::size_t first_new_run) {
  const Judgement& worst = *cases.front();
  const std::size_t first_slow = worst.reference.first_slow_run;
  const Report& first = *runs[first_slow];
  const bool is_gradual = worst.reference.is_gradual;
  std::vector<const Result*> results;
  std::vector<std::string> ids;
  std::vector<double> changes;
  for (const Judgement* one : cases) {
    results.push_back(one->result);
    ids.push_back(one->compared.case_id);
    changes.push_back(one->compared.change.value_or(0));
  }
  Evidence evidence{{"slowdown_share", worst.compared.change},
                    {"time_us", worst.compared.new_us},
                    {"baseline_us", worst.compared.baseline_us},
                    {"noise_share", worst.compared.detectable_slowdown},
                    {"cases", ids},
                    {"gradual", is_gradual},
                    {"baseline_scaled", worst.is_scaled},
                    {"accept_since", (is_gradual ? *runs[first_new_run] : first).run.started_at}};
  if (const std::size_t retests = worst.result->retests_us.size()) {
    evidence["measurement_count"] = retests + 1;
  }
  if (cases.size() > 1) {
    evidence.insert({{"other_case_count", cases.size() - 1},
                     {"typical_share", median_of(changes)},
                     {"moved", describe_cases(results)}});
  }
  if (first_slow < first_new_run) {
    evidence.insert(
        {{"run_count", first_new_run + 1 - first_slow}, {"first_run", launch_name(first)}});
  }
  add_changes(evidence, is_gradual ? std::vector<EnvironmentChange>()
                                   : environment_changes(first, std::span(runs).first(first_slow)));
  Finding finding = make_finding(Reason::case_regressed, std::move(evidence));
  finding.case_id = ids.front();
  finding.at = first.run.started_at;
  return finding;
}

Cases cases_in_both(const Comparison& comparison) {
  return cases_where(comparison, [](const CaseComparison& one) { return one.change.has_value(); });
}

void add_noise(const Comparison& comparison, std::vector<Finding>& findings) {
  const Cases noisy = cases_where(comparison, [&](const CaseComparison& one) {
    return one.detectable_slowdown > comparison.threshold;
  });
  if (noisy.empty()) return;
  const CaseComparison& worst =
      **std::ranges::max_element(noisy, {}, &CaseComparison::detectable_slowdown);
  findings.push_back(
      make_finding(Reason::comparison_noisy, {{"noisy_count", noisy.size()},
                                              {"case_count", cases_in_both(comparison).size()},
                                              {"threshold_share", comparison.threshold},
                                              {"worst_case", worst.case_id},
                                              {"noise_share", worst.detectable_slowdown}}));
  const auto undecided = std::ranges::count_if(noisy, [](const CaseComparison* one) {
    return one->verdict == CaseVerdict::inconclusive && one->change > 0.0;
  });
  if (undecided > 0) findings.back().evidence["undecided_count"] = undecided;
}

std::vector<Finding> limits_of(const Comparison& comparison) {
  std::vector<Finding> limits;
  const Cases common = cases_in_both(comparison);
  if (const auto single = std::ranges::count(common, 1, &CaseComparison::baseline_launches)) {
    limits.push_back(make_finding(Reason::single_baseline));
    if (single < std::ssize(common)) limits.back().evidence["case_count"] = single;
  }
  if (const Cases missing = cases_with(comparison, CaseVerdict::missing); !missing.empty()) {
    limits.push_back(
        make_finding(Reason::baseline_cases_missing,
                     {{"case_count", missing.size()}, {"first_case", missing.front()->case_id}}));
  }
  return limits;
}

bool lacks_rank_count(const Report& report) {
  const auto has_count = [](const Result& result) { return result.group_size.has_value(); };
  return !report.run.world_size && !report.results.empty() &&
         std::ranges::none_of(report.results, has_count);
}

void add_unknown_rank_count(std::span<const Report> fresh, const BaselineChoice& choice,
                            std::vector<Finding>& findings) {
  Evidence evidence;
  if (std::ranges::any_of(fresh, lacks_rank_count)) evidence["in_new_run"] = true;
  const auto baseline =
      std::ranges::find_if(choice.used, [](const Report* used) { return lacks_rank_count(*used); });
  if (baseline != choice.used.end()) evidence["baseline"] = launch_name(**baseline);
  if (!evidence.empty()) findings.push_back(make_finding(Reason::rank_count_unknown, evidence));
}

}  // namespace

std::vector<Finding> regression_findings(std::span<const Judgement> judgements, const Runs& runs,
                                         std::size_t new_launches) {
  constexpr std::size_t kMostFindings = 5;
  const std::size_t first_new_run = runs.size() - new_launches;
  std::vector<const Judgement*> regressed;
  for (const Judgement& one : judgements) {
    if (one.compared.verdict == CaseVerdict::regressed) regressed.push_back(&one);
  }
  std::ranges::stable_sort(regressed, std::greater(),
                           [](const Judgement* one) { return one->compared.change; });
  std::map<std::size_t, std::vector<const Judgement*>> by_first_slow_run;
  for (const Judgement* one : regressed) {
    by_first_slow_run[std::min(one->reference.first_slow_run, first_new_run)].push_back(one);
  }
  std::vector<Finding> findings;
  findings.reserve(by_first_slow_run.size());
  for (const auto& entry : by_first_slow_run) {
    findings.push_back(regression_of(entry.second, runs, first_new_run));
  }
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return evidence_as<double>(finding.evidence, "slowdown_share");
  });
  if (findings.size() <= kMostFindings) return findings;
  findings.resize(kMostFindings);
  findings.push_back(make_finding(
      Reason::more_cases_regressed,
      {{"case_count", regressed.size()}, {"slowdown_share", regressed.back()->compared.change}}));
  return findings;
}

std::vector<Finding> limits_of_comparison(const Comparison& comparison,
                                          std::span<const Report> fresh,
                                          const BaselineChoice& choice) {
  std::vector<Finding> findings;
  add_noise(comparison, findings);
  append(findings, limits_of(comparison));
  add_unknown_rank_count(fresh, choice, findings);
  const auto cut_off = std::ranges::find(choice.used, Status::incomplete, &Report::status);
  if (cut_off != choice.used.end()) {
    findings.push_back(
        make_finding(Reason::baseline_incomplete, {{"baseline", launch_name(**cut_off)}}));
  }
  if (choice.are_later) {
    findings.push_back(
        make_finding(Reason::baseline_is_later, {{"baseline", launch_name(*choice.used.front())}}));
  }
  return findings;
}

std::size_t remove_comparison_findings(std::vector<Finding>& findings) {
  constexpr std::array kOfComparisons{
      Reason::single_baseline,    Reason::baseline_cases_missing, Reason::baseline_incomplete,
      Reason::rank_count_unknown, Reason::not_compared,           Reason::baseline_is_later,
      Reason::no_baseline_since,  Reason::fail_on_inconclusive,   Reason::comparison_noisy};
  std::size_t errors = 0;
  std::erase_if(findings, [&](const Finding& finding) {
    // Findings of release 0.1.0 have no reason.
    const bool goes = finding.kind == FindingKind::regression ||
                      finding.kind == FindingKind::improvement ||
                      (finding.kind == FindingKind::noisy && !reason_of(finding)) ||
                      std::ranges::count(kOfComparisons, reason_of(finding)) > 0;
    if (goes && finding.severity == Severity::error) ++errors;
    return goes;
  });
  return errors;
}

}  // namespace collbench
