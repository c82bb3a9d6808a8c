#include "reporters/writers/trend_charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "reporters/writers/result_tables.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostOverlaid = 6;
constexpr std::size_t kFewestForTrend = 3;

std::string series_of(const Report& report) { return report.history ? report.history->series : ""; }

/// The latest run of each series in its colour, or the last few of a single series.
std::vector<SweepRun> runs_to_overlay(std::span<const SweepRun> runs) {
  std::vector<SweepRun> latest;
  if (runs.back().series.empty()) {
    // Each strategy of each run is a line.
    const std::size_t most = kMostOverlaid / (runs.back().results.front()->key.strategy ? 2 : 1);
    for (std::size_t age = 0; age < std::min(runs.size(), most); ++age) {
      latest.push_back(runs[runs.size() - 1 - age]);
      latest.back().style = age;
    }
    return latest;
  }
  std::map<std::size_t, const SweepRun*> by_style;
  for (const SweepRun& run : runs) by_style[run.style] = &run;
  for (const auto& [style, run] : by_style) {
    latest.push_back(*run);
    latest.back().name = fmt::format("{} ({})", run->series, run->name);
  }
  return latest;
}

}  // namespace

std::vector<std::size_t> order_in_time(std::span<const Report> reports) {
  std::vector<std::size_t> order(reports.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return start_time_s(reports[i]); });
  return order;
}

TrendCharts::TrendCharts(std::span<const Report> reports) {
  const std::vector<std::string> names = report_names(reports);
  const std::vector<std::size_t> order = order_in_time(reports);
  std::unordered_map<std::string, std::size_t> styles, places;
  for (const std::size_t i : order) styles.try_emplace(series_of(reports[i]), styles.size());
  for (const std::size_t i : order) {
    const std::string series = series_of(reports[i]);
    for (auto& results : results_by_table(reports[i])) {
      const auto [place, is_new] = places.try_emplace(table_id(*results.front()), tables_.size());
      if (is_new) tables_.emplace_back();
      tables_[place->second].push_back({&reports[i], names[i], std::move(results),
                                        styles.at(series), styles.size() > 1 ? series : ""});
    }
  }
}

std::string TrendCharts::of_table(std::span<const SweepRun> runs) {
  const std::vector<SweepRun> latest = runs_to_overlay(runs);
  const std::size_t series_count = runs.back().series.empty() ? 1 : latest.size();
  const bool has_trend = runs.size() + 1 >= kFewestForTrend + series_count;
  std::string overlay = size_charts_html(latest);
  if (!overlay.empty() && latest.size() < runs.size()) {
    overlay.insert(0, "<p class=\"soft\">The latest runs:</p>");
  }
  return (has_trend ? trend_charts_html(runs) : "") + overlay;
}

std::string TrendCharts::of_case(const Report& report, const std::string& case_id) const {
  std::vector<SweepRun> runs;
  for (const std::vector<SweepRun>& table : tables_) {
    for (const SweepRun& run : table) {
      const auto found = std::ranges::find(run.results, case_id, &Result::case_id);
      if (found == run.results.end() || series_of(*run.report) != series_of(report)) continue;
      runs.push_back({run.report, run.name, {*found}, run.style, run.series});
    }
  }
  return runs.empty() ? "" : trend_charts_html(runs);
}

}  // namespace collbench
