#include "tool/job/gates.hpp"

#include <algorithm>

#include "collectives/core/text.hpp"

namespace collbench {
namespace {

void fail(Report& report, std::string message, std::string advice) {
  report.findings.push_back({.kind = FindingKind::environment,
                             .message = std::move(message),
                             .advice = std::move(advice)});
}

}  // namespace

void fail_on_warnings(Report& report) {
  const auto warnings = static_cast<std::size_t>(
      std::ranges::count(report.findings, Severity::warning, &Finding::severity));
  if (warnings == 0) return;
  fail(report, counted(warnings, "warning") + " given, and --fail-on warning is set.",
       "Each warning has its own advice.");
}

void apply_gates(Report& report, const JobSettings& settings) {
  const auto skipped = static_cast<std::size_t>(
      std::ranges::count(report.results, ResultStatus::skipped, &Result::status));
  if (skipped == report.results.size() && report.pairs.empty()) {
    const std::string why =
        skipped == 0 ? "" : " The first: " + report.results[0].reason.value_or("") + ".";
    fail(report, fmt::format("nothing was measured: {} skipped.{}", counted(skipped, "case"), why),
         "Ask for sizes and types that this back end and these hosts can run.");
  } else if (settings.fail_on_skipped && skipped > 0) {
    fail(report, counted(skipped, "case") + " skipped, and --fail-on skipped is set.",
         "Each skipped row gives its reason.");
  }
  if (settings.fail_on_warning) fail_on_warnings(report);
}

}  // namespace collbench
