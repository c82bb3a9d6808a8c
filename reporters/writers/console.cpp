#include "reporters/writers/console.hpp"

#include <fmt/format.h>

#include <utility>

#include "reporters/acceptance/acceptance.hpp"
#include "reporters/escape.hpp"
#include "reporters/writers/conclusion_tables.hpp"
#include "reporters/writers/fabric_tables.hpp"
#include "reporters/writers/history_tables.hpp"
#include "reporters/writers/pair_matrix.hpp"
#include "reporters/writers/result_tables.hpp"
#include "reporters/writers/text_matrix.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostConsoleFindings = 20;
constexpr std::size_t kMostConclusionRows = 30;
constexpr std::size_t kMostFabricRows = 10;

std::string tables_text(std::vector<Table> tables, Colour colour) {
  std::string text;
  for (Table& table : tables) text += table_text(std::move(table), colour);
  return text;
}

// The verdict, the transport and the hosts to drain are not wrapped, as scripts look for their
// lines.

std::string unwrapped_verdict(const Report& report, Colour colour) {
  return with_coloured_verdict(one_line(verdict_line(report)) + "\n", verdict_tone(report), colour);
}

std::string diagnosis_text(const Report& report, Colour colour) {
  std::string text;
  if (!report.pairs.empty()) {
    const PairMatrix matrix = pair_matrix(report, kMostHostsInText, kFixedUnits);
    text += heading_text({.title = "Pairs", .notes = text_matrix_notes(matrix)}, colour);
    text += text_matrix(matrix);
  }
  text += tables_text(fabric_tables(report, kMostFabricRows, kFixedUnits), colour);
  if (report.diagnosis) text += "\n" + one_line(describe_drain(*report.diagnosis)) + "\n";
  return text;
}

}  // namespace

std::string console_opening(const Report& report, Colour colour) {
  const RunInfo& run = report.run;
  std::string text = report.health ? unwrapped_verdict(report, colour) + "\n" : "";
  text += wrapped(describe_run(report), 0, 4);
  if (run.source) text += wrapped("read from " + *run.source, 2, 4);
  if (const auto backend = describe_backend(run)) text += wrapped("backend: " + *backend, 2, 4);
  for (const auto& [name, version] : run.libraries) {
    text += wrapped(fmt::format("{}: {}", name, version), 2, 4);
  }
  if (!run.labels.empty()) text += wrapped("labels: " + describe_properties(run.labels), 2, 4);
  return text;
}

std::string console_row(const Report& report, std::size_t index, Colour colour) {
  const Result& result = report.results.at(index);
  const Result* above = index > 0 ? &report.results[index - 1] : nullptr;
  if (above && table_id(*above) != table_id(result)) above = nullptr;
  const Table table = empty_table(report, result, kFixedUnits);
  return (above ? "" : heading_text(table, colour)) +
         row_text(table.columns, result_row(report, result, above, kFixedUnits), colour);
}

std::string console_closing(const Report& report, Colour colour) {
  std::string text =
      tables_text(conclusion_tables(report, kMostConclusionRows, kFixedUnits), colour);
  text += tables_text(comparison_tables(report, kMostConclusionRows, kFixedUnits), colour);
  if (const auto transport = describe_transport(report)) {
    text += "\n" + one_line("Transport: " + *transport) + "\n";
  }
  return text + findings_text(show_findings(report, kMostConsoleFindings), colour) + "\n" +
         unwrapped_verdict(report, colour) + diagnosis_text(report, colour);
}

std::string render_acceptance_console(std::span<const Report> reports, Colour colour) {
  const Acceptance document = assess(reports);
  std::string text = with_coloured_verdict(wrapped(document.verdict, 0, 2), document.tone, colour);
  for (const std::string& line : document.summary) text += wrapped(line, 2, 4);
  return text + table_text(document.criteria, colour) +
         findings_text(show_findings(document.faults, kMostConsoleFindings), colour) +
         heading_text({.title = "Not tested", .notes = document.not_tested}, colour);
}

std::string render_console(std::span<const Report> reports, Colour colour) {
  std::string text;
  const SideBySide* sides = side_by_side_of(reports);
  if (sides != nullptr) {
    for (const auto sweep : sweeps_of(*sides)) {
      text += table_text(side_by_side_table(*sides, sweep, kFixedUnits), colour);
    }
  }
  for (const Report& report : reports) {
    if (sides != nullptr && passed(report)) continue;
    if (!text.empty()) text += "\n" + std::string(kLineWidth, '=') + "\n";
    text += console_opening(report, colour);
    for (const auto& results : results_by_table(report)) {
      Table table = result_table(report, results, kFixedUnits);
      // The tables of a comparison or a replay have these times, and should come first.
      if ((report.run.command != "compare" && !report.workload) || shows_failure(table)) {
        text += table_text(std::move(table), colour);
      }
    }
    text += console_closing(report, colour);
  }
  if (reports.size() < 2) return text;
  // The last report's verdict must not stand for all of them.
  Table overview = overview_table(reports);
  overview.columns.pop_back();  // the summaries are above, and too wide
  text += table_text(std::move(overview), colour);
  for (const Trend& trend : trends_of(reports)) {
    text += "\n" + finding_text(show_finding(*trend.finding), colour);
  }
  return text;
}

}  // namespace collbench
