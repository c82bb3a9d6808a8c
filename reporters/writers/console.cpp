#include "reporters/writers/console.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "collectives/results/finding_wording.hpp"
#include "reporters/acceptance/acceptance.hpp"
#include "reporters/escape.hpp"
#include "reporters/writers/fabric_tables.hpp"
#include "reporters/writers/history_tables.hpp"
#include "reporters/writers/pair_matrix.hpp"
#include "reporters/writers/result_tables.hpp"
#include "reporters/writers/summary_tables.hpp"
#include "reporters/writers/text_matrix.hpp"
#include "reporters/writers/wording.hpp"
#include "reporters/writers/writers.hpp"

namespace collbench {
namespace {

constexpr std::size_t kLineWidth = 100;
constexpr std::size_t kWidestColumn = 72;
constexpr std::size_t kMostFindings = 20;
constexpr std::size_t kMostSummaryRows = 30;
constexpr std::size_t kMostFabricRows = 10;
constexpr std::size_t kNoteIndent = 16;

/// Breaks the text between words. Its first line is indented by `first`, the others by `rest`.
std::string wrapped(std::string_view raw, std::size_t first, std::size_t rest) {
  const std::string text = one_line(raw);
  std::string lines(first, ' ');
  std::size_t column = first;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(' ', start), text.size());
    const std::string_view word = std::string_view(text).substr(start, end - start);
    if (start > 0 && column + 1 + text_width(word) > kLineWidth) {
      lines.append(1, '\n').append(rest, ' ');
      column = rest;
    } else if (start > 0) {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += text_width(word);
    start = end + 1;
  }
  return lines + '\n';
}

std::string row_text(const std::vector<Column>& columns, const Row& row) {
  std::string text;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string cell = one_line(row.cells[i]);
    const std::string padding(columns[i].width - std::min(columns[i].width, text_width(cell)), ' ');
    text += "  ";
    text += columns[i].numeric ? padding + cell : cell + padding;
  }
  text.erase(text.find_last_not_of(' ') + 1);
  text += '\n';
  for (const std::string& note : row.notes) text += wrapped(note, kNoteIndent, kNoteIndent + 2);
  return text;
}

std::string heading_text(const Table& table) {
  std::string text = "\n" + wrapped(table.title, 0, 4);
  for (const std::string& note : table.notes) text += wrapped(note, 2, 4);
  Row titles;
  for (const Column& column : table.columns) titles.cells.push_back(column.title);
  return table.columns.empty() ? text : text + row_text(table.columns, titles);
}

std::string table_text(Table table) {
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    std::size_t& width = table.columns[i].width;
    if (width > 0) continue;
    width = table.columns[i].title.size();
    for (const Row& row : table.rows) width = std::max(width, text_width(one_line(row.cells[i])));
    width = std::min(width, kWidestColumn);
  }
  std::string text = heading_text(table);
  for (const Row& row : table.rows) text += row_text(table.columns, row);
  return text;
}

std::string finding_text(const Finding& finding, const Finding* above) {
  std::string text =
      wrapped(fmt::format("{}: {}", finding_title(finding), message_of(finding)), 0, 2);
  for (const std::string& detail : finding_details(finding, above)) text += wrapped(detail, 2, 4);
  return text;
}

std::string findings_text(const Report& report) {
  std::string text;
  const auto shown = leading_findings(report, kMostFindings);
  const Finding* above = nullptr;
  for (const Finding* finding : shown) {
    text += "\n" + finding_text(*finding, std::exchange(above, finding));
  }
  if (shown.size() < report.findings.size()) {
    text += "\n" + more_in_json(report.findings.size() - shown.size(), "finding") + "\n";
  }
  return text;
}

std::string diagnosis_text(const Report& report) {
  std::string text;
  if (!report.pairs.empty()) {
    const PairMatrix matrix = pair_matrix(report, kMostHostsInText);
    text += heading_text({.title = "Pairs", .notes = text_matrix_notes(matrix)});
    text += text_matrix(matrix);
  }
  for (Table& table : fabric_tables(report, kMostFabricRows)) text += table_text(std::move(table));
  if (report.diagnosis) text += "\n" + wrapped(describe_drain(*report.diagnosis), 0, 2);
  return text;
}

}  // namespace

std::string console_opening(const Report& report) {
  const RunInfo& run = report.run;
  std::string text = report.health ? one_line(report.health->summary) + "\n\n" : "";
  text += wrapped(describe_run(report), 0, 4);
  if (run.source) text += wrapped("read from " + *run.source, 2, 4);
  if (run.backend_reason) text += wrapped("back end: " + *run.backend_reason, 2, 4);
  for (const auto& [name, version] : run.libraries) {
    text += wrapped(fmt::format("{}: {}", name, version), 2, 4);
  }
  if (!run.labels.empty()) text += wrapped("labels: " + describe_properties(run.labels), 2, 4);
  return text;
}

std::string console_row(const Report& report, std::size_t index) {
  const Result& result = report.results.at(index);
  const Result* above = index > 0 ? &report.results[index - 1] : nullptr;
  if (above && table_id(*above) != table_id(result)) above = nullptr;
  const Table table = empty_table(report, result);
  return (above ? "" : heading_text(table)) +
         row_text(table.columns, result_row(report, result, above));
}

std::string console_closing(const Report& report) {
  std::string text;
  for (Table& table : conclusion_tables(report, kMostSummaryRows)) {
    text += table_text(std::move(table));
  }
  for (Table& table : comparison_tables(report, kMostSummaryRows)) {
    text += table_text(std::move(table));
  }
  if (const auto transport = describe_transport(report)) {
    text += "\n" + wrapped("Transport: " + *transport, 0, 2);
  }
  return text + findings_text(report) + "\n" + wrapped(verdict_line(report), 0, 2) +
         diagnosis_text(report);
}

std::string console_finding(const Finding& finding) { return finding_text(finding, nullptr); }

std::string render_acceptance_console(std::span<const Report> reports) {
  const Acceptance document = assess(reports);
  std::string text = wrapped(document.verdict, 0, 2);
  for (const std::string& line : document.summary) text += wrapped(line, 2, 4);
  return text + table_text(document.criteria) + findings_text(document.faults) +
         heading_text({.title = "Not tested", .notes = document.not_tested});
}

std::string render_console(std::span<const Report> reports) {
  std::string text;
  const SideBySide* sides = side_by_side_of(reports);
  if (sides != nullptr) {
    for (const auto sweep : sweeps_of(*sides)) {
      text += table_text(side_by_side_table(*sides, sweep));
    }
  }
  for (const Report& report : reports) {
    if (sides != nullptr && passed(report)) continue;
    if (!text.empty()) text += "\n" + std::string(kLineWidth, '=') + "\n";
    text += console_opening(report);
    for (const auto& results : results_by_table(report)) {
      Table table = result_table(report, results);
      // The tables of a comparison or a replay have these times, and should come first.
      if ((report.run.command != "compare" && !report.workload) || shows_failure(table)) {
        text += table_text(std::move(table));
      }
    }
    text += console_closing(report);
  }
  if (reports.size() < 2) return text;
  // The last report's verdict must not stand for all of them.
  Table overview = overview_table(reports);
  overview.columns.pop_back();  // the summaries are above, and too wide
  text += table_text(std::move(overview));
  for (const Trend& trend : trends_of(reports)) text += "\n" + console_finding(*trend.finding);
  return text;
}

}  // namespace collbench
