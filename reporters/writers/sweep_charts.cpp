#include "reporters/writers/sweep_charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "reporters/writers/chart.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

std::string strategy_of(const CaseKey& key) {
  return key.strategy ? format_strategy(*key.strategy, key.bucket_bytes) : "";
}

ChartPoint time_point(const Result& result, double x, const std::string& place) {
  const TimeStatistics& time = result.time_us;
  std::string tip = fmt::format("{}: {} us", place, format_microseconds(time.typical()));
  if (time.ci_low) {
    tip += fmt::format(" ({} to {})", format_microseconds(time.ci_low),
                       format_microseconds(time.ci_high));
  }
  return {x, time.typical().value_or(0), time.ci_low, time.ci_high, failed(result), tip};
}

/// Bandwidth is inverse to time, so its interval follows from the time's.
ChartPoint bandwidth_point(const Result& result, double x, const std::string& place, bool bus) {
  const TimeStatistics& time = result.time_us;
  const double time_us = time.typical().value_or(0);
  const double from_time = static_cast<double>(result.key.bytes.value_or(0)) / time_us / 1e3;
  const double y =
      bus ? result.busbw_gbytes_s.value_or(0) : result.algbw_gbytes_s.value_or(from_time);
  ChartPoint point{.x = x, .y = y, .failed = failed(result)};
  if (time.ci_high) point.low = y * time_us / *time.ci_high;
  if (time.ci_low) point.high = y * time_us / *time.ci_low;
  point.tip = fmt::format("{}: {} GB/s", place, format_bandwidth(y));
  return point;
}

/// Two charts side by side, whose lines of one name share a style.
class ChartPair {
 public:
  ChartPair(std::span<const SweepRun> runs, XAxis x_axis)
      : bandwidth{.x_axis = x_axis}, time{.x_axis = x_axis} {
    // One rank has no bus bandwidth, and some tools give none.
    bus_ = std::ranges::all_of(runs, [](const SweepRun& run) {
      return std::ranges::any_of(run.results,
                                 [](const Result* r) { return r->busbw_gbytes_s > 0; });
    });
    bandwidth.title = bus_ ? "Bus bandwidth, GB/s" : "Algorithm bandwidth, GB/s";
    time.title = "Time per call, µs";
  }

  void add_bandwidth(const std::string& line, const Result& result, double x,
                     const std::string& place, bool run_failed = false) {
    add(bandwidth, line, bandwidth_point(result, x, place, bus_), run_failed);
  }

  void add_time(const std::string& line, const Result& result, double x, const std::string& place,
                bool run_failed = false) {
    add(time, line, time_point(result, x, place), run_failed);
  }

  std::string html() && {
    const std::string charts = chart_html(std::move(bandwidth)) + chart_html(std::move(time));
    if (charts.empty()) return {};
    return fmt::format("{}<div class=\"charts\">{}</div>\n", legend_html(lines_), charts);
  }

  Chart bandwidth;
  Chart time;

 private:
  void add(Chart& chart, const std::string& line, ChartPoint point, bool run_failed) {
    const auto [place, is_new] = styles_.try_emplace(line, lines_.size());
    if (is_new) lines_.push_back(line);
    while (chart.series.size() <= place->second) chart.series.push_back({chart.series.size()});
    point.failed = point.failed || run_failed;
    chart.series[place->second].points.push_back(std::move(point));
  }

  bool bus_ = true;
  std::vector<std::string> lines_;
  std::map<std::string, std::size_t> styles_;
};

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ", " + second;
}

/// The smallest and largest of the sizes that most runs measured.
std::pair<std::uint64_t, std::uint64_t> common_extremes(std::span<const SweepRun> runs) {
  std::map<std::uint64_t, std::size_t> counts;
  for (const SweepRun& run : runs) {
    for (const Result* result : run.results) {
      if (result->time_us.typical()) ++counts[result->key.bytes.value_or(0)];
    }
  }
  std::size_t most = 0;
  for (const auto& entry : counts) most = std::max(most, entry.second);
  std::erase_if(counts, [most](const auto& entry) { return 2 * entry.second <= most; });
  if (counts.empty()) return {};
  return {counts.begin()->first, counts.rbegin()->first};
}

}  // namespace

std::string size_charts_html(std::span<const SweepRun> runs) {
  ChartPair charts(runs, XAxis::bytes);
  charts.time.logarithmic = true;
  for (const SweepRun& run : runs) {
    for (const Result* result : run.results) {
      // A pattern's size comes from its model, so it has no curve.
      if (result->key.model || result->key.collective == "metric_sync") continue;
      const std::uint64_t bytes = result->key.bytes.value_or(0);
      const std::string line = joined(run.name, strategy_of(result->key));
      const std::string place = joined(line, format_size(bytes));
      charts.add_bandwidth(line, *result, static_cast<double>(bytes), place);
      charts.add_time(line, *result, static_cast<double>(bytes), place);
    }
  }
  return std::move(charts).html();
}

std::string trend_charts_html(std::span<const SweepRun> runs) {
  const auto start_of = [](const SweepRun& run) { return start_time_s(*run.report).value_or(0); };
  const bool dated = start_of(runs.front()) > 0 && start_of(runs.back()) > start_of(runs.front());
  const auto [smallest, largest] = common_extremes(runs);
  ChartPair charts(runs, dated ? XAxis::unix_time_s : XAxis::position);
  const char* const along = dated ? "by start (UTC)" : "by run";
  charts.bandwidth.title += fmt::format(", at {}, {}", format_size(largest), along);
  if (smallest > 0) charts.time.title += ", at " + format_size(smallest);
  charts.time.title += fmt::format(", {}", along);

  double position = 0;
  for (const SweepRun& run : runs) {
    const double x = dated ? start_of(run) : ++position;
    const bool run_failed = !passed(*run.report);
    const std::string place = joined(run.name, run_failed ? verdict_word(*run.report) : "");
    for (const Result* result : run.results) {
      const std::string line = strategy_of(result->key);
      const std::uint64_t bytes = result->key.bytes.value_or(0);
      if (bytes == largest) charts.add_bandwidth(line, *result, x, place, run_failed);
      if (bytes == smallest) charts.add_time(line, *result, x, place, run_failed);
    }
  }
  return std::move(charts).html();
}

}  // namespace collbench
