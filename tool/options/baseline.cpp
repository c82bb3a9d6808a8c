#include "tool/options/baseline.hpp"

#include <algorithm>
#include <filesystem>

#include "tool/io/inputs.hpp"

namespace collbench {
namespace {

bool failed_only_a_comparison(const Report& report) {
  const auto is_other_error = [](const Finding& finding) {
    return finding.severity == Severity::error && finding.kind != FindingKind::regression;
  };
  return report.status == Status::slow && report.comparison &&
         std::ranges::none_of(report.findings, is_other_error);
}

std::optional<std::string> reason_to_pass_over(const Report& report,
                                               std::span<const std::string> new_files) {
  const auto is_same_file = [&](const std::string& file) {
    std::error_code missing;
    return std::filesystem::equivalent(file, report.run.source.value_or(""), missing);
  };
  if (std::ranges::any_of(new_files, is_same_file)) return "it is the new run";
  if (report.status == Status::passed || failed_only_a_comparison(report)) return std::nullopt;
  const bool lacks_footer = report.status == Status::incomplete && !report.run.command;
  return fmt::format(
      "its status is {}{}", name_in(kStatuses, report.status),
      lacks_footer ? " (if only the log's last lines are missing, use compare's --complete)" : "");
}

}  // namespace

std::vector<Option> baseline_options() {
  return {
      {"baseline", Option::Kind::files, "FILES_OR_FOLDER",
       "Earlier reports or logs to compare with; exit with 3 if a case is slower", "Comparing"},
      {"threshold", Option::Kind::value, "PERCENT",
       "Smallest slowdown that fails; it must also exceed the noise (default 10%)", "Comparing"},
      {"since", Option::Kind::value, "TIME",
       "Ignore baselines before this date or time, to accept an expected change", "Comparing"}};
}

Baselines read_baselines(const Arguments& arguments, std::span<const std::string> new_files,
                         const LogFacts& facts) {
  Baselines baselines{
      .threshold = arguments.parsed("threshold", parse_percentage).value_or(kDefaultThreshold),
      .since = arguments.parsed("since", parse_utc),
      .are_a_history = true};
  arguments.blaming("baseline", [&] {
    for (const std::string& path : listed_files(arguments, "baseline")) {
      std::error_code missing;
      const bool is_folder = std::filesystem::is_directory(path, missing);
      baselines.are_a_history &= is_folder;
      for (Report& report : read_reports({path}, facts, &baselines.left_out)) {
        if (const auto reason = is_folder ? reason_to_pass_over(report, new_files) : std::nullopt) {
          baselines.left_out.push_back(
              fmt::format("{}: {}", report.run.source.value_or(""), *reason));
        } else {
          const bool is_slow = is_folder && report.status == Status::slow;
          (is_slow ? baselines.slow_runs : baselines.reports).push_back(std::move(report));
        }
      }
    }
    if (baselines.reports.empty() && baselines.slow_runs.empty() && !baselines.left_out.empty()) {
      throw UsageError(
          "no run in this folder can be a baseline ({}). Save a passing run there first.",
          baselines.left_out.back());
    }
  });
  return baselines;
}

}  // namespace collbench
