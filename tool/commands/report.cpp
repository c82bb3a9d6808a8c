#include "tool/commands/report.hpp"

#include <algorithm>

#include "collectives/analysis/history/merge.hpp"
#include "collectives/analysis/history/side_by_side.hpp"
#include "collectives/analysis/history/trends.hpp"
#include "collectives/analysis/sweeps/cliff.hpp"
#include "collectives/analysis/sweeps/conclusions.hpp"
#include "collectives/core/append.hpp"
#include "reporters/acceptance/acceptance.hpp"
#include "tool/io/inputs.hpp"
#include "tool/io/outputs.hpp"

namespace collbench {
namespace {

/// Adds to a log the conclusions that `run` would draw. A saved report has them already.
void analyse(Report& report) {
  if (report.run.command) return;
  report.conclusions = draw_conclusions(report.results);
  if (std::ranges::count(report.findings, FindingKind::cliff, &Finding::kind) > 0) return;
  append(report.findings, find_cliffs(report.results));
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
}

Outputs for_acceptance(Outputs outputs) {
  for (OutputFile& file : outputs.files) file.format = for_acceptance(file.format);
  if (const Format*& format = outputs.standard_output) format = for_acceptance(format);
  return outputs;
}

int render_reports(const Arguments& arguments) {
  if (arguments.operands.empty()) {
    throw UsageError("report needs a file or a folder, as in 'collbench report run.json'.");
  }
  const bool is_acceptance = arguments.toggle("acceptance");
  if (is_acceptance && arguments.has("by")) {
    throw UsageError("--acceptance and --by cannot be used together. Remove one of them.");
  }
  const Outputs outputs =
      is_acceptance ? for_acceptance(parse_outputs(arguments)) : parse_outputs(arguments);
  const bool is_gate = arguments.toggle("gate");
  const LogFacts facts = parse_log_facts(arguments);
  std::vector<Report> reports =
      join_tests_of_a_log(is_gate || is_acceptance ? read_every_run(arguments.operands, facts)
                                                   : read_reports(arguments.operands, facts));
  require_rows(reports);
  require_writable(outputs, sources_of(reports));

  int exit_code = 0;
  for (Report& report : reports) {
    analyse(report);
    if (is_gate) tell_why_if_quiet(outputs, report);
    exit_code = worse_exit_code(exit_code, report.exit_code);
  }
  if (is_acceptance) {
    exit_code = assess(reports).exit_code;
  } else if (const auto label = arguments.value("by")) {
    auto sides = arguments.blaming("by", [&] { return set_side_by_side(reports, *label); });
    for (Report& report : reports) report.side_by_side.reset();
    reports.back().side_by_side = std::move(sides);
  } else if (reports.size() > 1) {
    add_histories(reports);
  }
  deliver(outputs, reports);
  return is_gate ? exit_code : 0;
}

}  // namespace

Command report_command() {
  std::vector<Option> options{
      {"gate", Option::Kind::toggle, "",
       "Exit with the most severe exit code in the reports, instead of 0"},
      {"by", Option::Kind::value, "LABEL",
       "Compare runs side by side, grouped by a label, backend, library or variable"},
      {"acceptance", Option::Kind::toggle, "",
       "Combine one cluster's reports into an acceptance report for its vendor"}};
  append(options, output_options());
  append(options, log_options());
  return {
      .name = "report",
      .summary = "Show or convert saved reports, or logs of nccl-tests, rccl-tests, OSU and IMB",
      .examples =
          "  collbench report run.json --format markdown\n"
          "  collbench report history/ --output dashboard.html\n"
          "  collbench report --acceptance diagnosis.json run.json --output accept.html\n"
          "  collbench report ring/ tree/ --by algo\n"
          "  collbench report osu_allgather.log --ranks 16 --output run.json\n"
          "  kubectl logs job/nccl | collbench report - --gate",
      .operands = "FILES",
      .operands_help = "Reports, logs or folders of them; - is standard input",
      .options = std::move(options),
      .run = render_reports};
}

}  // namespace collbench
