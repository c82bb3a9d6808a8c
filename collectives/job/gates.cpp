#include "collectives/job/gates.hpp"

#include <algorithm>

namespace collbench {

void fail_on_warnings(Report& report) {
  const auto warnings = std::ranges::count(report.findings, Severity::warning, &Finding::severity);
  if (warnings == 0) return;
  report.findings.push_back(make_finding(Reason::fail_on_warning, {{"warning_count", warnings}}));
}

void apply_gates(Report& report, const JobSettings& settings) {
  const auto skipped = std::ranges::count(report.results, ResultStatus::skipped, &Result::status);
  if (skipped == std::ssize(report.results) && report.pairs.empty()) {
    report.findings.push_back(make_finding(
        Reason::nothing_measured,
        {{"case_count", skipped},
         {"first_skip_reason", skipped > 0 ? report.results[0].reason : std::nullopt}}));
  } else if (settings.fail_on_skipped && skipped > 0) {
    report.findings.push_back(make_finding(Reason::fail_on_skipped, {{"case_count", skipped}}));
  }
  if (settings.fail_on_warning) fail_on_warnings(report);
}

}  // namespace collbench
