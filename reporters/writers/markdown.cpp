#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "collectives/core/text.hpp"
#include "reporters/acceptance/acceptance.hpp"
#include "reporters/escape.hpp"
#include "reporters/writers/conclusion_tables.hpp"
#include "reporters/writers/fabric_tables.hpp"
#include "reporters/writers/history_tables.hpp"
#include "reporters/writers/result_tables.hpp"
#include "reporters/writers/shown_findings.hpp"
#include "reporters/writers/text_matrix.hpp"
#include "reporters/writers/wording.hpp"
#include "reporters/writers/writers.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostMarkdownFindings = 30;
constexpr std::size_t kMostMarkdownRows = 200;
constexpr std::size_t kMostUnfoldedResults = 30;
// GitHub drops a step summary of over 1 MiB.
constexpr std::size_t kMostBytesOfResults = 700'000;

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::string escaped(std::string_view raw) {
  const std::string text = " " + one_line(raw) + " ";
  std::string markdown;
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    const char c = text[i];
    // An underscore inside a word is no emphasis, and names read better without a backslash.
    const bool inside_word = is_alphanumeric(text[i - 1]) && is_alphanumeric(text[i + 1]);
    if (c == '<' || c == '>' || c == '&') {
      markdown += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
    } else if (c == '@' && !inside_word) {
      markdown += "@<!-- -->";  // or a pull request would notify whoever has that name
    } else if (std::string_view("\\`*[]|~$#").find(c) != text.npos || (c == '_' && !inside_word)) {
      markdown += {'\\', c};
    } else {
      markdown += c;
    }
  }
  return markdown;
}

std::string folded(std::string_view summary, std::string_view body) {
  return fmt::format("<details><summary>{}</summary>\n\n{}</details>\n\n", escape_markup(summary),
                     body);
}

std::string paragraphs(const std::vector<std::string>& notes) {
  std::string text;
  for (const std::string& note : notes) text += escaped(note) + "\n\n";
  return text;
}

std::string table_body(const Table& table) {
  std::string text = paragraphs(table.notes);
  if (table.rows.empty()) return text;
  const bool has_notes =
      std::ranges::any_of(table.rows, [](const Row& row) { return !row.notes.empty(); });
  std::string rule;
  for (const Column& column : table.columns) {
    text += fmt::format("| {} ", escaped(column.title));
    rule += column.numeric ? "|--:" : "|:--";
  }
  text += has_notes ? "| notes |\n" + rule + "|:--|\n" : "|\n" + rule + "|\n";
  for (const Row& row : table.rows) {
    for (const std::string& cell : row.cells) {
      const bool bold = row.tone == Tone::bad && !trim(cell).empty();
      text += fmt::format("| {0}{1}{0} ", bold ? "**" : "", escaped(trim(cell)));
    }
    if (has_notes) text += "| " + escaped(fmt::format("{} ", fmt::join(row.notes, "; ")));
    text += "|\n";
  }
  return text + "\n";
}

std::string section(const Table& table, bool fold) {
  if (!fold) return fmt::format("### {}\n\n{}", escaped(table.title), table_body(table));
  return folded(fmt::format("{} ({})", table.title, counted(table.rows.size(), "row")),
                table_body(table));
}

std::string summaries(const std::vector<Table>& tables) {
  std::string text;
  for (const Table& table : tables) {
    text += section(table, starts_folded(table));
  }
  return text;
}

std::string finding_item(const ShownFinding& finding, const ShownFinding* above) {
  std::string text = fmt::format("- **{}**: {}\n", finding.title, escaped(finding.message));
  for (const std::string& line : finding.lines(above)) {
    text += fmt::format("  - {}\n", escaped(line));
  }
  return text;
}

/// What follows from all the reports together.
std::string across(std::span<const Report> reports) {
  std::string text;
  for (const Trend& trend : trends_of(reports)) {
    text += finding_item(show_finding(*trend.finding), nullptr);
  }
  if (!text.empty()) text = fmt::format("### Steps and drift\n\n{}\n", text);
  if (const SideBySide* sides = side_by_side_of(reports)) {
    for (const auto sweep : sweeps_of(*sides)) {
      text += section(side_by_side_table(*sides, sweep, kScaledUnits), false);
    }
  }
  return text;
}

std::string findings(const Report& report, std::string_view title = "Findings") {
  if (report.findings.empty()) return {};
  std::string text = fmt::format("### {}\n\n", title);
  const ShownFindings findings = show_findings(report, kMostMarkdownFindings);
  const ShownFinding* above = nullptr;
  for (const ShownFinding& finding : findings.shown) {
    text += finding_item(finding, std::exchange(above, &finding));
  }
  return text + "\n" + (findings.left_out > 0 ? escaped(findings.rest) + "\n\n" : "");
}

std::string pairs(const Report& report) {
  if (report.pairs.empty()) return {};
  const PairMatrix matrix = pair_matrix(report, kMostHostsInText, kScaledUnits);
  // No line starts with a name, so none can close the fence.
  return fmt::format("### Pairs\n\n{}```text\n{}```\n\n", paragraphs(text_matrix_notes(matrix)),
                     text_matrix(matrix));
}

std::string results(const Report& report, std::size_t most_bytes) {
  const bool many = report.results.size() > kMostUnfoldedResults;
  std::string open, closed;
  std::size_t left_out = 0;
  for (const auto& sweep : results_with_failures_first(report)) {
    if (open.size() + closed.size() > most_bytes) {
      left_out += sweep.size();
      continue;
    }
    Table table = result_table(report, sweep, kScaledUnits);
    cut_to(table, kMostMarkdownRows);
    const bool unfolded = open.size() < most_bytes / 100 && shows_failure(table);
    (many && !unfolded ? closed : open) += section(table, false);
  }
  if (left_out > 0) closed += more_in_json(left_out, "case") + "\n\n";
  return closed.empty() ? open : open + folded(open.empty() ? "Results" : "Other results", closed);
}

std::string report_text(const Report& report, std::size_t most_bytes) {
  std::string text =
      fmt::format("## {} {}\n\n", passed(report) ? "✅" : "❌", escaped(verdict_line(report)));
  text += "From " + escaped(describe_run(report)) + "\n\n";
  if (report.diagnosis) text += escaped(describe_drain(*report.diagnosis)) + "\n\n";
  text += findings(report) + summaries(comparison_tables(report, kMostMarkdownRows, kScaledUnits)) +
          pairs(report);
  text += summaries(fabric_tables(report, kMostMarkdownRows, kScaledUnits));
  text += summaries(conclusion_tables(report, kMostMarkdownRows, kScaledUnits)) +
          results(report, most_bytes);
  const Table about = run_table(report);
  return text + folded(about.title, table_body(about));
}

}  // namespace

std::string render_acceptance_markdown(std::span<const Report> reports) {
  const Acceptance document = assess(reports);
  std::string text = fmt::format("# {}\n\n{}{}", escaped(document.verdict),
                                 paragraphs(document.summary), table_body(document.criteria));
  text += document.faults.findings.empty() ? "### Faults and warnings\n\nNone.\n\n"
                                           : findings(document.faults, "Faults and warnings");
  for (const Report* report : document.fabrics) text += pairs(*report);
  for (const Table& table : document.inventory) text += section(table, false);
  for (const Acceptance::Curve& curve : document.curves) {
    Table table = result_table(*curve.report, curve.results, kScaledUnits);
    if (!curve.note.empty()) table.notes.push_back(curve.note);
    cut_to(table, kMostMarkdownRows);
    text += section(table, false);
  }
  text += "### Not tested\n\n";
  for (const std::string& line : document.not_tested) text += "- " + escaped(line) + "\n";
  return text + "\n" + section(document.sources, false);
}

std::string render_markdown(std::span<const Report> reports) {
  if (reports.size() == 1) return report_text(reports.front(), kMostBytesOfResults);
  const Table overview = overview_table(reports);
  std::string text =
      fmt::format("# {}\n\n{}{}", escaped(overview.title), across(reports), table_body(overview));
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const std::vector<std::string>& name_and_verdict = overview.rows[i].cells;
    text += folded(fmt::format("{}: {}", name_and_verdict[0], name_and_verdict[1]),
                   report_text(reports[i], kMostBytesOfResults / reports.size()));
  }
  return text;
}

}  // namespace collbench
