#include "collectives/analysis/history/comparison_findings.hpp"

#include <algorithm>

#include "collectives/core/text.hpp"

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

std::string percent(std::optional<double> fraction) {
  const double value = 100 * fraction.value_or(0);
  return fmt::format("{:.{}f}%", value, value < 9.95 ? 1 : 0);
}

Finding warning(FindingKind kind, std::string message, std::string advice) {
  return {.kind = kind,
          .severity = Severity::warning,
          .message = std::move(message),
          .advice = std::move(advice)};
}

void add_regressions(const Comparison& comparison, std::vector<Finding>& findings) {
  constexpr std::size_t kMostNamed = 5;
  const Cases regressed = cases_with(comparison, CaseVerdict::regressed);
  for (std::size_t i = 0; i < std::min(regressed.size(), kMostNamed); ++i) {
    const CaseComparison& one = *regressed[i];
    findings.push_back(
        {.kind = FindingKind::regression,
         .message = fmt::format("{} is {} slower than the baseline: {:.2f} us against {:.2f} us, "
                                "where noise explains up to {}.",
                                one.case_id, percent(one.change), one.new_us.value_or(0),
                                one.baseline_us.value_or(0), percent(one.detectable_slowdown)),
         .advice = comparison.changes.empty()
                       ? "Run it again to confirm; then 'collbench diagnose' looks for a slow host "
                         "or link."
                       : "Start with what changed in the environment; 'collbench diagnose' looks "
                         "for a slow host or link.",
         .case_id = one.case_id});
  }
  if (regressed.size() <= kMostNamed) return;
  findings.push_back(
      {.kind = FindingKind::regression,
       .message = fmt::format("{} regressed in all, each by {} or more.",
                              counted(regressed.size(), "case"), percent(regressed.back()->change)),
       .advice = "The comparison in the JSON report lists every one."});
}

void add_noise(const Comparison& comparison, std::vector<Finding>& findings) {
  const Cases common =
      cases_where(comparison, [](const CaseComparison& one) { return one.change.has_value(); });
  const Cases noisy = cases_where(comparison, [&](const CaseComparison& one) {
    return one.detectable_slowdown > comparison.threshold;
  });
  if (!noisy.empty()) {
    const CaseComparison& worst =
        **std::ranges::max_element(noisy, {}, &CaseComparison::detectable_slowdown);
    findings.push_back(warning(
        FindingKind::noisy,
        fmt::format("In {} of {}, noise would hide a slowdown of the threshold's {}; in {}, one of "
                    "up to {}.",
                    noisy.size(), counted(common.size(), "case"), percent(comparison.threshold),
                    worst.case_id, percent(worst.detectable_slowdown)),
        "Give more baselines or several new launches, pin the ranks to cores, or use a quieter "
        "machine."));
  }
  const auto lone =
      static_cast<std::size_t>(std::ranges::count(common, 1, &CaseComparison::baseline_launches));
  if (lone > 0) {
    findings.push_back(
        warning(FindingKind::limited,
                fmt::format("There is only one baseline{}, so the verdict is weaker: it cannot "
                            "show how much launches differ.",
                            lone == common.size() ? "" : " for " + counted(lone, "case")),
                "Keep five or more runs in a folder, and give that as --baseline."));
  }
}

}  // namespace

std::vector<Finding> comparison_findings(const Comparison& comparison,
                                         const BaselineChoice& choice) {
  std::vector<Finding> findings;
  add_regressions(comparison, findings);
  add_noise(comparison, findings);
  if (const Cases missing = cases_with(comparison, CaseVerdict::missing); !missing.empty()) {
    findings.push_back(
        warning(FindingKind::limited,
                fmt::format("The new run has no time for {} of the baseline, such as {}.",
                            counted(missing.size(), "case"), missing.front()->case_id),
                "Run the same cases, if they still matter."));
  }
  const auto cut_off = std::ranges::find(choice.used, Status::incomplete, &Report::status);
  if (cut_off != choice.used.end()) {
    findings.push_back(
        warning(FindingKind::limited,
                fmt::format("The baseline {} has no end; its finished cases were used.",
                            launch_name(**cut_off)),
                "If it did finish and only its footer is lost, add --complete."));
  }
  return findings;
}

Finding not_compared(const UsageError& error) {
  return warning(FindingKind::limited,
                 fmt::format("It was not compared with the baseline: {}", error.what()),
                 "Mend the run's own failure first.");
}

bool is_comparison_finding(const Finding& finding) {
  const bool names_baseline = finding.message.find("baseline") != std::string::npos;
  return finding.kind == FindingKind::regression || finding.kind == FindingKind::noisy ||
         (finding.kind == FindingKind::limited && names_baseline);
}

}  // namespace collbench
