#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "collectives/core/text.hpp"
#include "reporters/acceptance/acceptance.hpp"
#include "reporters/escape.hpp"
#include "reporters/writers/choice_charts.hpp"
#include "reporters/writers/conclusion_tables.hpp"
#include "reporters/writers/fabric_tables.hpp"
#include "reporters/writers/heat_map.hpp"
#include "reporters/writers/history_tables.hpp"
#include "reporters/writers/html_style.hpp"
#include "reporters/writers/postmortem.hpp"
#include "reporters/writers/result_tables.hpp"
#include "reporters/writers/shown_findings.hpp"
#include "reporters/writers/sweep_charts.hpp"
#include "reporters/writers/trend_charts.hpp"
#include "reporters/writers/tuning_tables.hpp"
#include "reporters/writers/verdict_tables.hpp"
#include "reporters/writers/wording.hpp"
#include "reporters/writers/workload.hpp"
#include "reporters/writers/writers.hpp"

namespace collbench {
namespace {

// These keep the page quick to open, whatever was run.
constexpr std::size_t kMostHtmlFindings = 100;
constexpr std::size_t kMostHtmlRows = 1000;
constexpr std::size_t kMostCases = 20'000;
constexpr std::size_t kMostHosts = 460;
constexpr std::size_t kMostReportsInFull = 6;
constexpr std::size_t kMostTrendsDrawn = 8;
constexpr std::size_t kMostUnfoldedReports = 12;
constexpr std::size_t kMostUnfoldedFindings = 10;
// A page of several reports takes no more charts, and no more reports, past these sizes.
constexpr std::size_t kBytesForCharts = 1'200'000;
constexpr std::size_t kBytesForReports = 1'800'000;

constexpr const char* kChartKey = "In charts, bands are 95% intervals and a red ring is a failure.";
constexpr const char* kMarkKey =
    "A red line marks a slowdown, a green one a speed-up, and a dashed one a change in the "
    "environment. Hover over its flag for details.";

const char* class_of(Tone tone) {
  constexpr std::array kClasses{"plain", "good", "warning", "bad"};
  return kClasses.at(static_cast<std::size_t>(tone));
}

/// The text is escaped.
std::string element(std::string_view tag, std::string_view text, std::string_view style = {}) {
  const std::string attribute = style.empty() ? "" : fmt::format(R"( class="{}")", style);
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, escape_markup(text));
}

std::string folded_html(std::string_view summary, std::string_view html, bool bad = false) {
  return fmt::format("<details>{}\n{}</details>\n", element("summary", summary, bad ? "bad" : ""),
                     html);
}

std::string table_html(const Table& table) {
  std::string html;
  // Where there are no rows, the notes are the content.
  for (const std::string& note : table.notes) {
    html += element("p", note, table.rows.empty() ? "" : "soft");
  }
  if (table.rows.empty()) return html;
  html += R"(<div class="scroll"><table><tr>)";
  for (const Column& column : table.columns) {
    html += element("th", column.title, column.numeric ? "n" : "");
  }
  for (const Row& row : table.rows) {
    html += fmt::format("</tr>\n<tr class=\"{}\">", class_of(row.tone));
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      html += element("td", row.cells[i], table.columns[i].numeric ? "n" : "");
    }
    if (row.notes.empty()) continue;
    html += element("td", fmt::format("{}", fmt::join(row.notes, "; ")), "soft");
  }
  return html + "</tr></table></div>\n";
}

std::string foldable_table_html(const Table& table) {
  if (!starts_folded(table)) return table_html(table);
  return folded_html(counted(table.rows.size(), "row"), table_html(table));
}

std::string summaries_html(const std::vector<Table>& tables) {
  std::string html;
  for (const Table& table : tables) html += element("h2", table.title) + foldable_table_html(table);
  return html;
}

std::string verdict_html(const Report& report) {
  std::string html = element("h1", verdict_word(report)) + element("p", verdict_summary(report));
  if (report.diagnosis) html += element("p", describe_drain(*report.diagnosis));
  html += element("p", describe_run(report), "soft");
  if (!report.run.labels.empty()) {
    html += element("p", describe_properties(report.run.labels), "soft");
  }
  return fmt::format("<header class=\"{}\">{}</header>\n", class_of(verdict_tone(report)), html);
}

std::string finding_html(const ShownFinding& finding) {
  std::string html = fmt::format("<p>{} {}</p>", element("b", finding.title + ":"),
                                 escape_markup(finding.message));
  for (const std::string& line : finding.lines()) html += element("p", line, "soft");
  return fmt::format("<div class=\"finding {}\">{}</div>\n", class_of(finding.tone()), html);
}

std::string findings_html(const Report& report) {
  if (report.findings.empty()) return {};
  const RankedFindings ranked(report);
  const ShownFindings first = ranked.show(kMostUnfoldedFindings);
  std::string html = element("h2", "Findings");
  for (const ShownFinding& finding : first.shown) html += finding_html(finding);
  if (first.left_out == 0) return html;
  const ShownFindings all = ranked.show(kMostHtmlFindings);
  std::string rest;
  for (const ShownFinding& finding : all.shown) {
    if (std::ranges::count(first.shown, finding) == 0) rest += finding_html(finding);
  }
  if (all.left_out > 0) rest += element("p", all.rest);
  return html + folded_html(counted(first.left_out, "more finding"), rest);
}

std::string pairs_html(const Report& report) {
  if (report.pairs.empty()) return {};
  const PairMatrix matrix = pair_matrix(report, kMostHosts, kScaledUnits);
  return element("h2", "Pairs") +
         element("p", fmt::format("{}", fmt::join(matrix.notes, " ")), "soft") +
         heat_map_html(matrix);
}

std::string results_html(const Report& report, bool with_charts) {
  if (report.results.empty()) return {};
  std::string html;
  bool has_charts = false;
  std::size_t shown = 0;
  for (auto& results : results_with_failures_first(report)) {
    if (shown >= kMostCases) {
      html += element("p", more_in_json(report.results.size() - shown, "case"));
      break;
    }
    shown += results.size();
    Table table = result_table(report, results, kScaledUnits);
    cut_to(table, kMostHtmlRows);
    const SweepRun run{.report = &report, .results = std::move(results)};
    const std::string charts = with_charts ? size_charts_html({&run, 1}) : "";
    const bool bad = shows_failure(table);
    html += element("h3", table.title, bad ? "bad" : "");
    // The notes stay in sight when the table is folded_html.
    for (const std::string& note : std::exchange(table.notes, {})) {
      html += element("p", note, "soft");
    }
    html += charts;
    has_charts |= !charts.empty();
    // A case that "passed" may have been too slow.
    const std::string label =
        passed(report) ? describe_statuses(run.results) : counted(run.results.size(), "case");
    html +=
        charts.empty() || bad ? foldable_table_html(table) : folded_html(label, table_html(table));
  }
  return element("h2", "Results") + (has_charts ? element("p", kChartKey, "soft") : "") + html;
}

std::string burn_in_html(const Report& report) {
  const std::string chart = timeline_html(report);
  if (chart.empty()) return {};
  return "<section>" + element("h2", "Over time") + chart + "</section>\n";
}

std::string tuning_html(const Report& report) {
  if (!report.tuning) return {};
  std::string html;
  for (const auto& sweep : sweeps_of(*report.tuning)) {
    const std::string charts = tuning_charts_html(sweep);
    if (!charts.empty()) html += element("h3", sweep.front()->sweep_id) + charts;
  }
  return html.empty() ? "" : element("h2", "Speed of the algorithms") + html;
}

std::string report_html(const Report& report, bool with_charts) {
  const Table about = run_table(report);
  return verdict_html(report) + findings_html(report) +
         (report.workload ? workload_timeline_html(*report.workload) : "") +
         summaries_html(comparison_tables(report, kMostHtmlRows, kScaledUnits)) +
         pairs_html(report) + summaries_html(fabric_tables(report, kMostHtmlRows, kScaledUnits)) +
         tuning_html(report) +
         summaries_html(conclusion_tables(report, kMostHtmlRows, kScaledUnits)) +
         burn_in_html(report) + results_html(report, with_charts) + job_groups_html(report) +
         element("h2", about.title) + foldable_table_html(about);
}

std::string trends_html(std::span<const Report> reports, const TrendCharts& charts) {
  const std::vector<Trend> trends = trends_of(reports);
  std::string html, rest;
  for (std::size_t i = 0; i < std::min(trends.size(), kMostHtmlFindings); ++i) {
    const bool is_drawn = i < kMostTrendsDrawn;
    (is_drawn ? html : rest) += finding_html(show_finding(*trends[i].finding));
    if (is_drawn) {
      html += charts.of_case(*trends[i].report, trends[i].finding->case_id.value_or(""));
    }
  }
  if (!html.empty()) {
    html = element("h2", "Steps and drift") + element("p", kMarkKey, "soft") + html;
  }
  if (!rest.empty()) {
    html += folded_html(fmt::format("{} more", trends.size() - kMostTrendsDrawn), rest);
  }
  Table changes = environment_table(reports);
  cut_to(changes, kMostHtmlFindings);
  return changes.rows.empty() ? html : html + summaries_html({changes});
}

std::string side_by_side_html(const SideBySide& sides) {
  std::string html;
  for (const auto sweep : sweeps_of(sides)) {
    Table table = side_by_side_table(sides, sweep, kScaledUnits);
    cut_to(table, kMostHtmlRows);
    html += element("h2", table.title) + side_by_side_charts_html(sides, sweep) + table_html(table);
  }
  return html;
}

std::string overlays_html(const TrendCharts& charts, std::size_t bytes_so_far) {
  std::string html;
  for (const std::vector<SweepRun>& runs : charts.tables()) {
    if (bytes_so_far + html.size() > kBytesForCharts) {
      html += element("p", "Further sweeps are left out, to keep the page small.");
      break;
    }
    const std::string drawn = TrendCharts::of_table(runs);
    if (!drawn.empty()) html += element("h3", table_title(*runs.back().results.front())) + drawn;
  }
  if (html.empty()) return {};
  return element("h2", "Across the reports") +
         element("p", fmt::format("{} {}", kChartKey, kMarkKey), "soft") + html;
}

/// Of a long list only the failures stay open, so that the charts are in sight.
std::string overview_html(const Table& overview) {
  if (overview.rows.size() <= kMostUnfoldedReports) return table_html(overview);
  Table failures = overview;
  std::erase_if(failures.rows, [](const Row& row) { return row.tone != Tone::bad; });
  failures.rows.resize(std::min(failures.rows.size(), kMostUnfoldedReports));
  return table_html(failures) +
         folded_html("All " + counted(overview.rows.size(), "report"), table_html(overview));
}

std::string several_html(std::span<const Report> reports, const Table& overview) {
  std::vector<std::size_t> order = order_in_time(reports);
  std::ranges::reverse(order);
  std::string html = element("h1", overview.title);
  if (const Report& latest = reports[order.front()]; latest.run.started_at) {
    html += element(
        "p", fmt::format("The latest, {}: {}", *latest.run.started_at, verdict_line(latest)));
  }
  html = fmt::format("<header class=\"{}\">{}</header>\n", class_of(overview_tone(reports)), html);
  if (const SideBySide* sides = side_by_side_of(reports)) {
    html += side_by_side_html(*sides) + element("h2", "Reports") + overview_html(overview);
  } else {
    const TrendCharts charts(reports);
    html += trends_html(reports, charts) + element("h2", "Reports") + overview_html(overview);
    html += overlays_html(charts, html.size());
  }
  html += element("h2", "Each report");
  for (std::size_t age = 0; age < order.size(); ++age) {
    const Report& report = reports[order[age]];
    const auto fits = [&](const std::string& more) {
      return html.size() + more.size() < kBytesForReports;
    };
    std::string body = age < kMostReportsInFull ? report_html(report, false) : "";
    if (body.empty() || !fits(body)) body = verdict_html(report) + findings_html(report);
    if (!fits(body)) {
      return html + element("p", fmt::format("{} left out, to keep the page small.",
                                             counted(order.size() - age, "older report")));
    }
    const std::string& name = overview.rows[order[age]].cells.front();
    html += folded_html(name + ": " + verdict_word(report), body, !passed(report));
  }
  return html;
}

std::string page(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{} - collbench</title>
<style>{}</style>
</head>
<body>
{}</body>
</html>
)",
                     escape_markup(title), kHtmlStyle, body);
}

}  // namespace

std::string render_acceptance_html(std::span<const Report> reports) {
  const Acceptance document = assess(reports);
  const auto section = [](const Table& table) {
    return "<section>" + element("h2", table.title) + table_html(table) + "</section>\n";
  };
  std::string head = element("p", "Acceptance report", "soft") + element("h1", document.verdict);
  for (const std::string& line : document.summary) head += element("p", line);
  std::string html =
      fmt::format("<header class=\"{}\">{}</header>\n", class_of(document.tone), head);
  // Nothing is folded_html, as a printed page cannot be opened.
  html += table_html(document.criteria) + element("h2", "Faults and warnings");
  const ShownFindings faults = show_findings(document.faults, kMostHtmlFindings);
  for (const ShownFinding& finding : faults.shown) html += finding_html(finding);
  if (faults.shown.empty()) html += element("p", "None.");
  if (faults.left_out > 0) html += element("p", faults.rest);
  for (const Report* report : document.fabrics) {
    html += "<section>" + pairs_html(*report) + "</section>\n";
  }
  for (const Table& table : document.inventory) html += section(table);
  if (!document.curves.empty()) html += element("h2", "Main curves");
  for (const Acceptance::Curve& curve : document.curves) {
    const SweepRun run{.report = curve.report, .results = curve.results};
    html += fmt::format("<section>{}{}{}</section>\n", element("h3", curve.title),
                        element("p", curve.note, "soft"), size_charts_html({&run, 1}));
  }
  for (const Report* report : document.burn_ins) html += burn_in_html(*report);
  html += element("h2", "Not tested") + "<ul>";
  for (const std::string& line : document.not_tested) html += element("li", line);
  return page(document.verdict, html + "</ul>\n" + section(document.sources));
}

std::string render_html(std::span<const Report> reports) {
  if (reports.size() == 1) return page(verdict_word(reports[0]), report_html(reports[0], true));
  if (reports.empty()) return page("No reports", element("h1", "No reports"));
  const Table overview = overview_table(reports);
  return page(overview.title, several_html(reports, overview));
}

}  // namespace collbench
