#include "reporters/writers/verdict_tables.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "reporters/writers/chart.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

std::string with_unit(double figure, const std::string& unit, TableUnits units) {
  if (!units.are_fixed && unit == "us") return format_time(figure);
  if (!units.are_fixed && unit == "GB/s") return format_speed(figure, 4);
  const std::string number =
      figure < 1e4 ? fmt::format("{:.4g}", figure) : fmt::format("{:.0f}", figure);
  return unit == "%" ? number + unit : number + " " + unit;
}

std::string measured_text(const ExpectationResult& expectation, TableUnits units) {
  if (!expectation.measured) return "not measured";
  return expectation.unit == "%" ? fmt::format("{:.1f}%", *expectation.measured)
                                 : with_unit(*expectation.measured, expectation.unit, units);
}

/// NVLink's rates are estimates, so a share a little over 100% is usual.
void remark_on_share(Row& row, std::optional<double> share) {
  constexpr double kHighestUsualShare = 1.1;
  if (share <= kHighestUsualShare) return;
  row.notes.emplace_back("far over the ceiling: check the link rates");
}

std::string margin_of(const ExpectationResult& expectation) {
  if (!expectation.measured) return "-";
  const double spare =
      (*expectation.measured - expectation.required) * (expectation.is_upper_limit ? -1 : 1);
  if (expectation.unit == "%") return fmt::format("{:+.1f} points", spare);
  const bool is_count = expectation.unit == "GPUs" || expectation.unit == "adapters";
  return is_count ? fmt::format("{:+.0f}", spare)
                  : fmt::format("{:+.1f}%", 100 * spare / expectation.required);
}

std::string node_text(std::optional<int> node) { return node ? std::to_string(*node) : "-"; }

template <class List>
std::string list_text(const List& list) {
  return list.empty() ? "-" : fmt::format("{}", fmt::join(list, ","));
}

}  // namespace

Table ceiling_table(const Report& report, TableUnits units) {
  Table table{.title = "Ceilings"};
  std::map<std::string, std::vector<std::string>> layouts_by_reason;
  std::string_view basis_above;
  for (const SweepCeiling& sweep : report.ceilings) {
    const Ceiling& ceiling = sweep.ceiling;
    if (!ceiling.gbytes_s) {
      std::vector<std::string>& layouts = layouts_by_reason[ceiling.basis];
      const std::string layout = describe_layout(sweep.layout);
      append_once(layouts, layout);
      continue;
    }
    // A sweep on two hosts may also be listed as a ring, and its better share counts.
    const bool is_low =
        sweep.share < kLowestGoodShare &&
        std::ranges::none_of(report.ceilings, [&](const SweepCeiling& other) {
          return other.sweep_id == sweep.sweep_id && other.share >= kLowestGoodShare;
        });
    Row row{{sweep.sweep_id, units.bandwidth(sweep.peak_busbw_gbytes_s),
             format_nominal_size(sweep.peak_bytes), units.bandwidth(ceiling.gbytes_s),
             format_percent(sweep.share)},
            is_low && sweep.on_plateau ? Tone::warning : Tone::plain};
    if (std::exchange(basis_above, ceiling.basis) != ceiling.basis) {
      row.notes.push_back(ceiling.basis);
    }
    if (!sweep.on_plateau && is_low) row.notes.emplace_back("not judged: the sizes are too small");
    remark_on_share(row, sweep.share);
    table.rows.push_back(std::move(row));
  }
  if (!table.rows.empty()) {
    table.columns = {{"sweep", false}, {"busbw"}, {"at"}, {"ceiling"}, {"share"}};
    table.notes.push_back(fmt::format("Peak bus bandwidth{}, compared with what the links allow.",
                                      units.in_gbytes_s()));
  }
  for (const auto& [reason, layouts] : layouts_by_reason) {
    table.notes.push_back(fmt::format("No ceiling is known for {}: {}.", some_of(layouts), reason));
  }
  return table;
}

Row expectation_row(const ExpectationResult& expectation, TableUnits units) {
  Row row{{expectation.subject,
           (expectation.is_upper_limit ? "at most " : "") +
               with_unit(expectation.required, expectation.unit, units) +
               (expectation.unit == "%" ? " of the ceiling" : ""),
           measured_text(expectation, units), margin_of(expectation),
           expectation.met ? "met" : "NOT MET"},
          expectation.met ? Tone::plain : Tone::bad};
  if (expectation.unit == "%") remark_on_share(row, expectation.measured.value_or(0) / 100);
  return row;
}

Table expectation_table(const Report& report, TableUnits units) {
  Table table{.title = "Expectations",
              .columns = {{units.title("of", "subject"), false},
                          {"required"},
                          {"measured"},
                          {"margin"},
                          {"result", false}}};
  for (const ExpectationResult& expectation : report.expectations) {
    table.rows.push_back(expectation_row(expectation, units));
  }
  return table;
}

Table affinity_table(const Report& report) {
  std::map<std::pair<int, std::vector<std::string>>, std::vector<std::string>> hosts_by_row;
  for (const RankInfo& rank : report.ranks) {
    const Affinity& affinity = rank.affinity;
    if (!affinity.gpu_numa_node) continue;
    hosts_by_row[{rank.local_rank.value_or(0),
                  {list_text(affinity.cpu_numa_nodes), node_text(affinity.gpu_numa_node),
                   node_text(affinity.adapter_numa_node), list_text(affinity.adapters)}}]
        .push_back(rank.host);
  }
  Table table{
      .title = "NUMA nodes",
      .columns = {
          {"local rank"}, {"CPUs"}, {"GPU"}, {"adapter"}, {"adapters", false}, {"hosts", false}}};
  for (const auto& [key, hosts] : hosts_by_row) {
    Row& row = table.rows.emplace_back(Row{key.second});
    row.cells.insert(row.cells.begin(), std::to_string(key.first));
    row.cells.push_back(host_list(hosts));
  }
  return table;
}

std::string timeline_html(const Report& report) {
  if (report.run.passes <= 1U) return {};
  const std::optional<double> start_s = start_time_s(report);
  ChartSeries series;
  for (const TimelinePoint& point : report.timeline) {
    std::string tip = fmt::format("after {}: {}, and {} in the slowest case",
                                  format_duration(Seconds(point.elapsed_s)),
                                  format_percent(point.speed), format_percent(point.lowest_speed));
    if (point.wrong_cases > 0) tip += "; " + counted(point.wrong_cases, "wrong case");
    series.points.push_back({start_s.value_or(0) + point.elapsed_s, 100 * point.speed,
                             100 * point.lowest_speed, std::nullopt, point.wrong_cases > 0, tip});
  }
  return charts_html({{.title = "Speed over time (UTC), in % of the first pass. The lower edge of "
                                "the band is the slowest case.",
                       .x_axis = start_s ? XAxis::unix_time_s : XAxis::position,
                       .series = {std::move(series)}}});
}

}  // namespace collbench
