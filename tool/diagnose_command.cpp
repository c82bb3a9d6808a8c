#include "tool/diagnose_command.hpp"

#include <algorithm>

#include "collectives/analysis/host_list.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/units.hpp"
#include "collectives/verdict/saved.hpp"
#include "tool/inputs.hpp"
#include "tool/outputs.hpp"

namespace collbench {
namespace {

double parse_threshold(std::string_view text) {
  const double threshold = parse_percentage(text);
  if (threshold < 0.01 || threshold > 0.9) {
    throw UsageError("'{}' is out of range. Give a percentage from 1% to 90%.", text);
  }
  return threshold;
}

/// An empty file when nobody is blamed, so that no earlier list is left standing.
void write_exclude_file(const std::string& path, const Report& report) {
  const std::string list = host_list(report.diagnosis.value_or(Diagnosis()).drain);
  replace_file(path, list.empty() ? list : list + "\n");
}

int diagnose_files(const Arguments& arguments) {
  const Outputs outputs = parse_outputs(arguments);
  const auto threshold = arguments.parsed("threshold", parse_threshold);
  const auto exclude_file = arguments.value("exclude-file");
  std::vector<Report> reports = read_reports(arguments.values("from"));
  require_writable(outputs, sources_of(reports));
  if (exclude_file) require_writable(*exclude_file);

  const Report report = diagnose_saved(std::move(reports), threshold);
  if (exclude_file) write_exclude_file(*exclude_file, report);
  deliver(outputs, report);
  return report.exit_code;
}

}  // namespace

Command diagnose_command() {
  std::vector<Option> options{
      {"from", Option::Kind::files, "FILES",
       "Judge saved reports, or nccl-tests logs of two hosts each, and run nothing"},
      {"threshold", Option::Kind::value, "PERCENT",
       "How far under comparable pairs counts as slow (10%)"},
      {"exclude-file", Option::Kind::value, "FILE",
       "Write the blamed hosts in Slurm's host-list syntax", "Output"},
  };
  std::ranges::copy(output_options(), std::back_inserter(options));
  return {.name = "diagnose",
          .summary = "Compare the hosts, test pairs, and name the host, rank or link at fault",
          .examples = "  collbench diagnose --from pair-logs/",
          .options = std::move(options),
          .run = diagnose_files};
}

}  // namespace collbench
