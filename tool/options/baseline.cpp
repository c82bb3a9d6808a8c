#include "tool/options/baseline.hpp"

#include <algorithm>
#include <filesystem>

#include "collectives/analysis/history/compare.hpp"
#include "tool/io/inputs.hpp"

namespace collbench {
namespace {

std::optional<std::string> reason_to_pass_over(const Report& report,
                                               std::span<const std::string> new_files) {
  const auto is_same_file = [&](const std::string& file) {
    std::error_code missing;
    return std::filesystem::equivalent(file, report.run.source.value_or(""), missing);
  };
  if (std::ranges::any_of(new_files, is_same_file)) return "it is the new run";
  if (report.status == Status::passed) return std::nullopt;
  const bool lacks_footer = report.status == Status::incomplete && !report.run.command;
  return fmt::format("its status is {}{}", name_in(kStatuses, report.status),
                     lacks_footer ? " (compare's --complete takes a log with no footer)" : "");
}

}  // namespace

std::vector<Option> baseline_options() {
  return {{"baseline", Option::Kind::files, "FILES_OR_FOLDER",
           "Earlier reports or logs; exit 3 when a case is slower than in them", "Comparing"},
          {"threshold", Option::Kind::value, "PERCENT",
           "The smallest slowdown that fails, if it passes the noise too (10%)", "Comparing"}};
}

void Baseline::note_left_out(Report& compared) const {
  if (!compared.comparison) return;
  std::vector<std::string>& all = compared.comparison->left_out;
  all.insert(all.begin(), left_out.begin(), left_out.end());
}

Baseline read_baseline(const Arguments& arguments, std::span<const std::string> new_files,
                       const LogFacts& facts) {
  Baseline baseline{
      .threshold = arguments.parsed("threshold", parse_percentage).value_or(kDefaultThreshold)};
  arguments.blaming("baseline", [&] {
    for (const std::string& path : listed_files(arguments, "baseline")) {
      std::error_code missing;
      const bool is_folder = std::filesystem::is_directory(path, missing);
      for (Report& report : read_reports({path}, facts, &baseline.left_out)) {
        if (const auto reason = is_folder ? reason_to_pass_over(report, new_files) : std::nullopt) {
          baseline.left_out.push_back(
              fmt::format("{}: {}", report.run.source.value_or(""), *reason));
        } else {
          baseline.reports.push_back(std::move(report));
        }
      }
    }
    if (baseline.reports.empty() && !baseline.left_out.empty()) {
      throw UsageError("every run there is left out, as is {}. Save a run that passes there first.",
                       baseline.left_out.back());
    }
  });
  return baseline;
}

}  // namespace collbench
