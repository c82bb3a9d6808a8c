#include "tool/commands/compare.hpp"

#include "collectives/analysis/history/compare.hpp"
#include "collectives/core/append.hpp"
#include "tool/io/inputs.hpp"
#include "tool/io/outputs.hpp"
#include "tool/options/baseline.hpp"

namespace collbench {
namespace {

int compare_runs(const Arguments& arguments) {
  if (arguments.operands.empty() || !arguments.has("baseline")) {
    throw UsageError(
        "compare needs the new run and then the old ones, as in 'collbench compare new.json "
        "--baseline history/'.");
  }
  const Outputs outputs = parse_outputs(arguments);
  const LogFacts facts = parse_log_facts(arguments);
  const std::vector<Report> fresh = read_every_run(arguments.operands, facts);
  require_rows(fresh);
  const Baseline baseline = read_baseline(arguments, sources_of(fresh), facts);
  std::vector<std::string> inputs = sources_of(fresh);
  append(inputs, sources_of(baseline.reports));
  require_writable(outputs, inputs);

  Report report = compare_launches(fresh, baseline.reports, baseline.threshold);
  baseline.note_left_out(report);
  report.run.command = "compare";
  tell_why_if_quiet(outputs, report);
  deliver(outputs, report);
  return report.exit_code;
}

}  // namespace

Command compare_command() {
  std::vector<Option> options = baseline_options();
  append(options, output_options());
  append(options, log_options());
  return {.name = "compare",
          .summary = "Compare a run with earlier runs, case by case, and fail on a regression",
          .examples =
              "  collbench compare new.json --baseline history/\n"
              "  collbench compare try1.json try2.json --baseline history/ --threshold 5%\n"
              "  collbench compare after.log --baseline before.log --format markdown",
          .operands = "NEW",
          .operands_help = "The reports or logs of the new run, one for each launch",
          .options = std::move(options),
          .run = compare_runs};
}

}  // namespace collbench
