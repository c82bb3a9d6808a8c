#include "collectives/job/gates.hpp"

#include <algorithm>

namespace collbench {

namespace {

bool measured_nothing(const Report& report) {
  return report.pairs.empty() && std::ranges::count(report.results, ResultStatus::skipped,
                                                    &Result::status) == std::ssize(report.results);
}

}  // namespace

void fail_on_warnings(Report& report) {
  const auto warnings = std::ranges::count(report.findings, Severity::warning, &Finding::severity);
  if (warnings == 0) return;
  report.findings.push_back(make_finding(Reason::fail_on_warning, {{"warning_count", warnings}}));
}

void apply_fail_on(Report& report, const JobSettings& settings) {
  const auto skipped = std::ranges::count(report.results, ResultStatus::skipped, &Result::status);
  if (settings.fail_on_skipped && skipped > 0 && !measured_nothing(report)) {
    report.findings.push_back(make_finding(Reason::fail_on_skipped, {{"case_count", skipped}}));
  }
  if (settings.fail_on_inconclusive && report.comparison) {
    const auto undecided = std::ranges::count_if(report.comparison->cases, [](const auto& one) {
      return one.verdict == CaseVerdict::inconclusive && one.change > 0.0;
    });
    if (undecided > 0) {
      report.findings.push_back(
          make_finding(Reason::fail_on_inconclusive, {{"case_count", undecided}}));
    }
  }
  if (settings.fail_on_warning) fail_on_warnings(report);
}

void apply_gates(Report& report, const JobSettings& settings) {
  if (measured_nothing(report)) {
    const std::vector<Result>& skipped = report.results;
    report.findings.push_back(
        make_finding(Reason::nothing_measured,
                     {{"case_count", skipped.size()},
                      {"first_skip_reason", skipped.empty() ? std::nullopt : skipped[0].reason}}));
  }
  apply_fail_on(report, settings);
}

}  // namespace collbench
