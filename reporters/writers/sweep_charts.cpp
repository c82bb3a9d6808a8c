#include "reporters/writers/sweep_charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "collectives/core/figures.hpp"
#include "collectives/core/text.hpp"
#include "collectives/results/trend.hpp"
#include "reporters/writers/chart.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

std::string strategy_of(const CaseKey& key) {
  return key.strategy ? format_strategy(*key.strategy, key.bucket_bytes) : "";
}

ChartPoint time_point(const Result& result, double x, const std::string& place) {
  const TimeStatistics& time = result.time_us;
  std::string tip = fmt::format("{}: {}", place, format_time(time.typical()));
  if (time.ci_low) {
    tip += fmt::format(" ({} to {})", format_time(time.ci_low), format_time(time.ci_high));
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
  point.tip = fmt::format("{}: {}", place, format_speed(y));
  return point;
}

std::string joined(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ", " + second;
}

/// What a point belongs to, besides its strategy.
struct RunLine {
  std::string name;
  std::size_t style = 0;
  bool has_failed = false;  // the point's run
};

/// Two charts side by side, whose lines of one name share a style.
class ChartPair {
 public:
  ChartPair(std::span<const SweepRun> runs, XAxis x_axis)
      : bandwidth{.x_axis = x_axis, .y_axis = YAxis::gbytes_s},
        time{.x_axis = x_axis, .y_axis = YAxis::time_us} {
    // One rank has no bus bandwidth, and some tools give none.
    bus_ = std::ranges::all_of(runs, [](const SweepRun& run) {
      return std::ranges::any_of(run.results,
                                 [](const Result* r) { return r->busbw_gbytes_s > 0; });
    });
    bandwidth.title = bus_ ? "Bus bandwidth" : "Algorithm bandwidth";
    time.title = "Time per call";
    time.logarithmic = true;
    for (const SweepRun& run : runs) run_styles_ = std::max(run_styles_, run.style + 1);
  }

  void add_bandwidth(const RunLine& line, const Result& result, double x,
                     const std::string& place) {
    if (result.group_size == 1) return;  // it moves no data
    add(bandwidth, line, result, bandwidth_point(result, x, place, bus_));
  }

  void add_time(const RunLine& line, const Result& result, double x, const std::string& place) {
    add(time, line, result, time_point(result, x, place));
  }

  void add_ceiling(const Result& result, double x) {
    if (!bus_ || !result.ceiling_gbytes_s) return;
    constexpr std::size_t kDashed = 2 * kSeriesColours - 1;
    bandwidth.line("ceiling", kDashed)
        .points.push_back(
            {.x = x,
             .y = *result.ceiling_gbytes_s,
             .tip = fmt::format("ceiling: {}", format_speed(result.ceiling_gbytes_s))});
  }

  std::string html() && { return charts_html({std::move(bandwidth), std::move(time)}); }

  Chart bandwidth;
  Chart time;

 private:
  void add(Chart& chart, const RunLine& line, const Result& result, ChartPoint point) {
    const std::string strategy = strategy_of(result.key);
    const std::size_t place = strategies_.try_emplace(strategy, strategies_.size()).first->second;
    point.failed = point.failed || line.has_failed;
    chart.line(joined(line.name, strategy), line.style + place * run_styles_)
        .points.push_back(std::move(point));
  }

  bool bus_ = true;
  std::size_t run_styles_ = 1;
  std::map<std::string, std::size_t> strategies_;
};

/// Marks what began at this run: a step of this case, and changes in the environment.
void add_marks(Chart& chart, const SweepRun& run, const Result& result, double x) {
  const auto add = [&](ChartMark::Kind kind, const std::string& text) {
    const auto is_same = [&](const ChartMark& mark) { return mark.x == x && mark.kind == kind; };
    if (std::ranges::none_of(chart.marks, is_same)) {
      chart.marks.push_back({kind, x, fmt::format("{}: {}", joined(run.name, run.series), text)});
    }
  };
  std::vector<std::string> changes;
  for (const EnvironmentChange& change : run.report->history.value_or(History()).changes) {
    changes.push_back(describe_change(change));
  }
  if (!changes.empty()) add(ChartMark::Kind::environment, some_of(changes));
  for (const Finding& finding : run.report->findings) {
    if (!is_trend(finding)) continue;
    const auto cases = evidence_as<EvidenceValue::Texts>(finding.evidence, "cases");
    if (std::ranges::count(cases, result.case_id) == 0) continue;
    const bool is_slower = finding.kind == FindingKind::regression;
    add(is_slower ? ChartMark::Kind::slower : ChartMark::Kind::faster,
        fmt::format("{} from here on", is_slower ? "slower" : "faster"));
  }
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
  for (const SweepRun& run : runs) {
    for (const Result* result : run.results) {
      // A pattern's size comes from its model, so it has no curve.
      if (result->key.model || result->key.collective == "metric_sync") continue;
      // The size that was asked for, so that the axis reaches its last label.
      const std::uint64_t bytes = nominal_size(result->key.bytes.value_or(0));
      const RunLine line{run.name, run.style};
      const std::string place =
          joined(joined(run.name, strategy_of(result->key)), format_nominal_size(bytes));
      charts.add_bandwidth(line, *result, static_cast<double>(bytes), place);
      charts.add_time(line, *result, static_cast<double>(bytes), place);
      if (runs.size() == 1) charts.add_ceiling(*result, static_cast<double>(bytes));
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
  charts.bandwidth.title += fmt::format(", at {}, {}", format_nominal_size(largest), along);
  if (smallest > 0) charts.time.title += ", at " + format_nominal_size(smallest);
  charts.time.title += fmt::format(", {}", along);

  std::map<std::string, double> positions;
  for (const SweepRun& run : runs) {
    const double x = dated ? start_of(run) : ++positions[run.series];
    const RunLine line{run.series, run.style, !passed(*run.report)};
    const std::string place = joined(run.name, line.has_failed ? verdict_word(*run.report) : "");
    for (const Result* result : run.results) {
      const std::uint64_t bytes = result->key.bytes.value_or(0);
      if (bytes == largest && bytes > 0) {
        charts.add_bandwidth(line, *result, x, place);
        add_marks(charts.bandwidth, run, *result, x);
      }
      if (bytes == smallest) {
        charts.add_time(line, *result, x, place);
        add_marks(charts.time, run, *result, x);
      }
    }
  }
  return std::move(charts).html();
}

}  // namespace collbench
