#include "tool/commands/compare.hpp"

#include "collectives/analysis/history/compare.hpp"
#include "collectives/core/append.hpp"
#include "collectives/job/gates.hpp"
#include "tool/io/inputs.hpp"
#include "tool/io/outputs.hpp"
#include "tool/options/baseline.hpp"
#include "tool/options/job_options.hpp"

namespace collbench {
namespace {

int compare_runs(const Arguments& arguments) {
  if (arguments.operands.empty() || !arguments.has("baseline")) {
    throw UsageError(
        "compare needs a new run, and earlier runs after --baseline, as in 'collbench compare "
        "new.json --baseline history/'.");
  }
  const Outputs outputs = parse_outputs(arguments);
  const LogFacts facts = parse_log_facts(arguments);
  JobSettings gates;
  parse_fail_on(arguments, gates);
  const std::vector<Report> fresh = read_every_run(arguments.operands, facts);
  require_rows(fresh);
  const Baselines baselines = read_baselines(arguments, sources_of(fresh), facts);
  std::vector<std::string> inputs = sources_of(fresh);
  append(inputs, sources_of(baselines.reports));
  require_writable(outputs, inputs);

  Report report = compare_launches(fresh, baselines);
  apply_fail_on(report, gates);
  if (report.status == Status::passed || report.status == Status::slow) set_status(report);
  report.run.command = "compare";
  tell_why_if_quiet(outputs, report);
  deliver(outputs, report);
  return report.exit_code;
}

}  // namespace

Command compare_command() {
  std::vector<Option> options = baseline_options();
  options.push_back(fail_on_option());
  append(options, output_options());
  append(options, log_options());
  return {.name = "compare",
          .summary = "Compare a run with earlier runs, case by case, and fail on a regression",
          .examples =
              "  collbench compare new.json --baseline history/\n"
              "  collbench compare try1.json try2.json --baseline history/ --threshold 5%\n"
              "  collbench compare new.json --baseline history/ --since 2026-01-11\n"
              "  collbench compare after.log --baseline before.log --format markdown",
          .operands = "NEW",
          .operands_help = "Reports or logs of the new run; several if you repeated it",
          .options = std::move(options),
          .run = compare_runs};
}

}  // namespace collbench
