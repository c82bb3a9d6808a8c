#include "reporters/writers/history_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "collectives/core/units.hpp"
#include "collectives/results/trend.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

bool lasts(const Trend& trend) { return evidence_as<bool>(trend.finding->evidence, "lasts"); }

Row side_by_side_row(const SideBySide& sides, const SideBySideCase& one, TableUnits units) {
  Row row{{one.bytes ? units.size(*one.bytes) : "-"}};
  for (const std::string& value : sides.values) {
    const auto time = std::ranges::find(one.times, value, &SideTime::value);
    row.cells.push_back(time == one.times.end() ? "-" : units.time(time->time_us));
  }
  // Only a comparison has noise. There was none if the other values gave wrong data.
  if (one.noise == 0) {
    row.cells.insert(row.cells.end(),
                     {one.winner.empty() ? "-" : one.winner, "-", "-", "not compared"});
    return row;
  }
  row.cells.insert(row.cells.end(),
                   {one.real || units.are_fixed ? one.winner : "tie", format_percent(one.margin),
                    format_percent(one.noise), one.real ? "real" : "within noise"});
  return row;
}

}  // namespace

std::vector<Trend> trends_of(std::span<const Report> reports) {
  std::vector<Trend> trends;
  for (const Report& report : reports) {
    for (const Finding& finding : report.findings) {
      if (is_trend(finding)) trends.push_back({&report, &finding});
    }
  }
  std::ranges::sort(trends, std::greater(), [](const Trend& trend) {
    return std::tuple(lasts(trend), trend.finding->at, trend.report, trend.finding);
  });
  return trends;
}

std::optional<std::string> slower_since(std::span<const Report> reports) {
  constexpr std::size_t kLengthOfDay = 10;
  std::vector<Trend> trends = trends_of(reports);
  std::erase_if(trends, std::not_fn(lasts));
  if (trends.empty()) return std::nullopt;
  const Finding& earliest = *trends.back().finding;
  return earliest.at ? earliest.at->substr(0, kLengthOfDay)
                     : evidence_as<std::string>(earliest.evidence, "first_run");
}

Table environment_table(std::span<const Report> reports) {
  Table table{
      .title = "Changes in the environment",
      .columns = {{"start", false}, {"report", false}, {"series", false}, {"change", false}}};
  const std::vector<std::string> names = report_names(reports);
  for (std::size_t i = reports.size(); i-- > 0;) {
    const History history = reports[i].history.value_or(History());
    for (const EnvironmentChange& change : history.changes) {
      table.rows.push_back({{reports[i].run.started_at.value_or("-"), names[i], history.series,
                             describe_change(change)}});
    }
  }
  std::ranges::stable_sort(table.rows, std::greater(), [](const Row& row) { return row.cells[0]; });
  return table;
}

const SideBySide* side_by_side_of(std::span<const Report> reports) {
  return reports.size() > 1 && reports.back().side_by_side ? &*reports.back().side_by_side
                                                           : nullptr;
}

std::vector<std::span<const SideBySideCase>> sweeps_of(const SideBySide& sides) {
  std::vector<std::span<const SideBySideCase>> sweeps;
  for (auto first = sides.cases.begin(); first != sides.cases.end();) {
    const auto end = std::find_if(first, sides.cases.end(),
                                  [&](const auto& one) { return one.sweep_id != first->sweep_id; });
    sweeps.emplace_back(first, end);
    first = end;
  }
  return sweeps;
}

Table side_by_side_table(const SideBySide& sides, std::span<const SideBySideCase> sweep,
                         TableUnits units) {
  Table table{.title = fmt::format("{}, by {}", sweep.front().sweep_id, sides.label),
              .columns = {{"size"}}};
  for (const std::string& value : sides.values) table.columns.push_back({units.time_title(value)});
  table.columns.insert(table.columns.end(),
                       {{"winner", false}, {"margin"}, {"noise"}, {"difference", false}});
  bool has_single_launches = false;
  for (const SideBySideCase& one : sweep) {
    table.rows.push_back(side_by_side_row(sides, one, units));
    has_single_launches |= std::ranges::count(one.times, 1, &SideTime::launches) > 1;
  }
  for (const Crossover& crossover : sides.crossovers) {
    if (crossover.sweep_id != sweep.front().sweep_id) continue;
    table.notes.push_back(fmt::format("Crossover near {}: {} wins at {}, and {} at {}.",
                                      format_bytes(crossover.bytes), crossover.winner_below,
                                      units.size(crossover.below_bytes), crossover.winner_above,
                                      units.size(crossover.above_bytes)));
  }
  if (has_single_launches) {
    table.notes.emplace_back(
        "One run per value cannot show how much runs differ. Give three or more of each.");
  }
  return table;
}

Table winners_table(const SideBySide& sides) {
  const auto winner = [](const SideBySideCase& one) {
    if (one.noise == 0) return std::string("not compared");
    return one.real ? fmt::format("{} by {:.0f}%", one.winner, 100 * one.margin) : "tie";
  };
  Table table{
      .title = "The fastest " + sides.label,
      .notes = {"In a tie, noise could explain the difference."},
      .columns = {
          {"sweep", false}, {"smallest size", false}, {"largest size", false}, {"crossover"}}};
  for (const auto sweep : sweeps_of(sides)) {
    const std::string& id = sweep.front().sweep_id;
    const auto crossover = std::ranges::find(sides.crossovers, id, &Crossover::sweep_id);
    table.rows.push_back(
        {{id, winner(sweep.front()), winner(sweep.back()),
          crossover == sides.crossovers.end() ? "-" : format_bytes(crossover->bytes)}});
  }
  return table;
}

}  // namespace collbench
