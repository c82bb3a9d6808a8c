#include "collectives/analysis/history/comparison_findings.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"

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

void add_regressions(const Comparison& comparison, std::vector<Finding>& findings) {
  constexpr std::size_t kMostNamed = 5;
  const Cases regressed = cases_with(comparison, CaseVerdict::regressed);
  for (std::size_t i = 0; i < std::min(regressed.size(), kMostNamed); ++i) {
    const CaseComparison& one = *regressed[i];
    findings.push_back(make_finding(Reason::case_regressed,
                                    {{"slowdown_share", one.change},
                                     {"time_us", one.new_us},
                                     {"baseline_us", one.baseline_us},
                                     {"noise_share", one.detectable_slowdown},
                                     {"environment_changed", !comparison.changes.empty()}}));
    findings.back().case_id = one.case_id;
  }
  if (regressed.size() <= kMostNamed) return;
  findings.push_back(make_finding(
      Reason::more_cases_regressed,
      {{"case_count", regressed.size()}, {"slowdown_share", regressed.back()->change}}));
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

std::vector<Finding> comparison_findings(const Comparison& comparison,
                                         std::span<const Report> fresh,
                                         const BaselineChoice& choice) {
  std::vector<Finding> findings;
  add_regressions(comparison, findings);
  add_noise(comparison, findings);
  append(findings, limits_of(comparison));
  add_unknown_rank_count(fresh, choice, findings);
  const auto cut_off = std::ranges::find(choice.used, Status::incomplete, &Report::status);
  if (cut_off != choice.used.end()) {
    findings.push_back(
        make_finding(Reason::baseline_incomplete, {{"baseline", launch_name(**cut_off)}}));
  }
  return findings;
}

void remove_comparison_findings(std::vector<Finding>& findings) {
  std::erase_if(findings, [](const Finding& finding) {
    const std::optional<Reason> reason = reason_of(finding);
    return finding.kind == FindingKind::regression || finding.kind == FindingKind::noisy ||
           reason == Reason::single_baseline || reason == Reason::baseline_cases_missing ||
           reason == Reason::baseline_incomplete || reason == Reason::rank_count_unknown ||
           reason == Reason::not_compared;
  });
}

}  // namespace collbench
