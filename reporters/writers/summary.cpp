#include "reporters/writers/summary.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/results/trend.hpp"
#include "reporters/acceptance/acceptance.hpp"
#include "reporters/escape.hpp"
#include "reporters/writers/conclusion_tables.hpp"
#include "reporters/writers/fabric_tables.hpp"
#include "reporters/writers/history_tables.hpp"
#include "reporters/writers/postmortem.hpp"
#include "reporters/writers/sweep_overview.hpp"
#include "reporters/writers/tuning_tables.hpp"
#include "reporters/writers/verdict_tables.hpp"
#include "reporters/writers/wording.hpp"
#include "reporters/writers/workload.hpp"

namespace collbench {
namespace {

constexpr std::size_t kScreenLines = 40;
constexpr std::size_t kMostSummaryFindings = 6;
constexpr std::size_t kFewestRows = 3;

std::size_t line_count(const std::string& text) {
  return static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

/// Keeps the start and the end, which tell most names apart.
std::string shortened(const std::string& text, std::size_t width) {
  const std::size_t length = text_width(text);
  if (length <= width) return text;
  const std::size_t kept = width - 3;
  return fmt::format("{}...{}", first_characters(text, kept - kept / 2),
                     text.substr(first_characters(text, length - kept / 2).size()));
}

/// Shortens the widest columns of text until the table fits a line. A table of one column holds
/// something to copy, and stays whole.
void fit_to_line(Table& table) {
  constexpr std::size_t kNarrowest = 12;
  if (table.columns.size() < 2) return;
  std::size_t total = 0;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    Column& column = table.columns[i];
    column.width = text_width(column.title);
    for (Row& row : table.rows) {
      row.cells[i] = one_line(row.cells[i]);
      column.width = std::max(column.width, text_width(row.cells[i]));
    }
    total += 2 + column.width;
  }
  for (; total > kLineWidth; --total) {
    const auto widest = std::ranges::max_element(
        table.columns, {}, [](const Column& column) { return column.numeric ? 0 : column.width; });
    if (widest->numeric || widest->width <= kNarrowest) break;
    --widest->width;
  }
  for (Row& row : table.rows) {
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      row.cells[i] = shortened(row.cells[i], table.columns[i].width);
    }
  }
}

/// What a summary holds, from the top down. Its pieces of text are laid out already.
struct Screen {
  std::string head;
  std::optional<SweepOverview> sweeps;
  std::vector<Table> tables;  // the most important first
  std::string remarks;
  const Report* findings = nullptr;
  std::string verdict;
};

std::string tables_text(const Screen& screen, std::size_t most_rows, Colour colour) {
  std::vector<Table> tables = screen.tables;
  for (Table& table : tables) {
    cut_to(table, screen.sweeps ? std::max(most_rows / 3, kFewestRows) : most_rows);
  }
  if (screen.sweeps) tables.insert(tables.begin(), screen.sweeps->table(most_rows));
  std::string text;
  for (Table& table : tables) {
    fit_to_line(table);
    text += table_text(std::move(table), colour);
  }
  return text;
}

/// At most `width` characters, in words that fit an indented line.
std::string brief(std::string_view raw, std::size_t width) {
  constexpr std::size_t kLongestWord = kLineWidth - 4;
  const std::string line = one_line(raw);
  std::string text;
  for (const std::string_view word : split(line, ' ')) {
    text += shortened(std::string(word), kLongestWord) + " ";
  }
  return shortened(std::string(trim(text)), width);
}

/// In a large cluster, a finding may list hundreds of hosts or ranks.
void make_brief(ShownFinding& finding) {
  constexpr std::size_t kLongestMessage = 6 * kLineWidth;
  constexpr std::size_t kLongestDetail = 2 * kLineWidth;
  constexpr std::size_t kMostDetails = 4;
  finding.message = brief(finding.message, kLongestMessage);
  finding.advice = brief(finding.advice, kLongestMessage);
  for (std::string& member : finding.members) member = brief(member, kLongestMessage);
  finding.details.resize(std::min(finding.details.size(), kMostDetails));
  for (std::string& detail : finding.details) detail = brief(detail, kLongestDetail);
}

/// As many as fit, and at least one.
std::string leading_findings_text(const Report& report, std::size_t most_lines, Colour colour) {
  const RankedFindings ranked(report);
  for (std::size_t most = kMostSummaryFindings;; --most) {
    ShownFindings findings = ranked.show(most);
    std::ranges::for_each(findings.shown, make_brief);
    std::string text = findings_text(findings, colour);
    if (most == 1 || line_count(text) <= most_lines) return text;
  }
}

/// The findings get half of the screen, or more if the tables do not need theirs. If a few rows of
/// each table are still too many for the rest, the last tables are left out.
std::string screen_text(Screen screen, Colour colour) {
  std::erase_if(screen.tables,
                [](const Table& table) { return table.rows.empty() && table.notes.empty(); });
  const auto lines_left = [&](const std::string& text) {
    const std::size_t taken = line_count(screen.head + text + screen.remarks + screen.verdict) + 1;
    return kScreenLines - std::min(taken, kScreenLines);
  };
  std::size_t most_rows = kScreenLines;
  std::string tables = tables_text(screen, most_rows, colour);
  const std::string findings = leading_findings_text(
      *screen.findings, std::max(lines_left(tables), kScreenLines / 2), colour);
  while (line_count(tables) > lines_left(findings)) {
    if (most_rows > kFewestRows) {
      --most_rows;
    } else if (screen.tables.size() > (screen.sweeps ? 0 : 1)) {
      screen.tables.pop_back();
      most_rows = kScreenLines;
    } else {
      break;
    }
    tables = tables_text(screen, most_rows, colour);
  }
  return screen.head + tables + screen.remarks + findings + "\n" + screen.verdict;
}

std::string verdict_text(const std::string& verdict, Tone tone, Colour colour) {
  return with_coloured_verdict(wrapped(verdict, 0, 2), tone, colour);
}

Table only_rows_that_stand_out(Table table) {
  std::erase_if(table.rows, [](const Row& row) { return row.tone == Tone::plain; });
  return table.rows.empty() ? Table() : table;
}

/// What each command found besides its sweeps, the most important first.
std::vector<Table> answer_tables(const Report& report) {
  std::vector<Table> tables = postmortem_tables(report, kScaledUnits);
  if (report.tuning) append(tables, recommendation_tables(*report.tuning, kScaledUnits));
  if (report.workload) append(tables, brief_workload_tables(*report.workload));
  if (!report.pairs.empty()) tables.push_back(pair_overview(report));
  append(tables, brief_comparison_tables(report));
  tables.push_back(only_rows_that_stand_out(expectation_table(report, kScaledUnits)));
  tables.push_back(fastest_strategies_table(report));
  return tables;
}

/// The skipped cases, and the failed ones unless findings name them all. The counts are those of
/// the verdict.
std::string other_cases_text(const Report& report) {
  constexpr std::size_t kMostReasons = 2;
  std::unordered_set<std::string> named;
  for (const Finding& finding : report.findings) named.insert(finding.case_id.value_or(""));
  std::map<ResultStatus, std::vector<const Result*>> by_status;
  for (const Result& result : report.results) {
    if (result.status == ResultStatus::skipped || failed(result)) {
      by_status[result.status].push_back(&result);
    }
  }
  std::string text;
  for (const auto& [status, results] : by_status) {
    const auto is_named = [&](const Result* result) { return named.contains(result->case_id); };
    if (status != ResultStatus::skipped && std::ranges::all_of(results, is_named)) continue;
    std::vector<std::string> reasons;
    for (const Result* result : results) {
      if (!result->reason || reasons.size() == kMostReasons) continue;
      append_once(reasons, *result->reason);
    }
    const std::string which = status == ResultStatus::skipped
                                  ? fmt::format("{}", fmt::join(reasons, "; "))
                                  : summarise_cases(results);
    text += wrapped(fmt::format("{} {}{}{}", counted(results.size(), "case"),
                                name_in(kResultStatuses, status), which.empty() ? "" : ": ", which),
                    0, 2);
  }
  return text.empty() ? text : "\n" + text;
}

std::string drain_text(const Report& report) {
  constexpr std::size_t kLongestList = 200;
  constexpr std::size_t kMostNamed = 12;
  if (!report.diagnosis) return {};
  const std::vector<std::string>& hosts = report.diagnosis->drain;
  std::string list = hosts.empty() ? "none" : host_list(hosts);
  if (list.size() > kLongestList) list = join_some(hosts, kMostNamed) + " (see --exclude-file)";
  return wrapped("Hosts to drain: " + list, 0, 2);
}

std::string one_report(const Report& report, Colour colour) {
  std::string head = wrapped(describe_run(report), 0, 4);
  if (report.run.source) head += wrapped("read from " + *report.run.source, 2, 4);
  if (const auto transport = describe_transport(report)) {
    head += wrapped("transport: " + *transport, 2, 4);
  }
  // Those of a replay and a comparison are in their own tables.
  const bool shows_sweeps =
      std::ranges::any_of(report.results, failed) ||
      (!report.results.empty() && !report.workload && report.run.command != "compare");
  return screen_text({.head = head,
                      .sweeps = shows_sweeps ? std::optional(SweepOverview(report)) : std::nullopt,
                      .tables = answer_tables(report),
                      .remarks = other_cases_text(report),
                      .findings = &report,
                      .verdict = drain_text(report) +
                                 verdict_text(verdict_line(report), verdict_tone(report), colour)},
                     colour);
}

std::string several_reports(std::span<const Report> reports, Colour colour) {
  Table overview = overview_table(reports);
  const std::string verdict = std::exchange(overview.title, "Reports");
  overview.columns.pop_back();          // the summaries are too wide
  std::ranges::reverse(overview.rows);  // the latest are usually given last

  Report all;
  const std::vector<std::string> names = report_names(reports);
  for (const Trend& trend : trends_of(reports)) all.findings.push_back(*trend.finding);
  for (std::size_t i = reports.size(); i-- > 0;) {
    for (Finding finding : reports[i].findings) {
      if (finding.severity != Severity::error || is_trend(finding)) continue;
      finding.evidence.emplace("origin", names[i]);
      all.findings.push_back(std::move(finding));
    }
  }
  std::vector<Table> tables;
  if (const SideBySide* sides = side_by_side_of(reports)) {
    tables.push_back(winners_table(*sides));
    overview = only_rows_that_stand_out(std::move(overview));
  }
  tables.push_back(std::move(overview));
  return screen_text(
      {.head = fmt::format("collbench report: {}\n", counted(reports.size(), "report")),
       .tables = std::move(tables),
       .findings = &all,
       .verdict = verdict_text(verdict, overview_tone(reports), colour)},
      colour);
}

}  // namespace

std::string render_summary(std::span<const Report> reports, Colour colour) {
  return reports.size() == 1 ? one_report(reports.front(), colour)
                             : several_reports(reports, colour);
}

std::string render_acceptance_summary(std::span<const Report> reports, Colour colour) {
  const Acceptance document = assess(reports);
  std::string head;
  for (const std::string& line : document.summary) head += wrapped(line, 0, 2);
  // The other columns say enough, and the names need the room.
  Table criteria = document.criteria;
  const auto margin = std::ranges::find(criteria.columns, "margin", &Column::title);
  for (Row& row : criteria.rows) {
    row.cells.erase(row.cells.begin() + (margin - criteria.columns.begin()));
  }
  criteria.columns.erase(margin);
  return screen_text({.head = head,
                      .tables = {std::move(criteria)},
                      .findings = &document.faults,
                      .verdict = verdict_text(document.verdict, document.tone, colour)},
                     colour);
}

}  // namespace collbench
