#include "reporters/writers/result_tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostGroupsListed = 4;

/// Other tools give means, with no interval.
bool has_medians(const Report& report) { return report.run.tool == "collbench"; }

struct SpreadColumn {
  const char* title;
  std::optional<double> TimeStatistics::*field;
};

/// Pipelined samples are means over a batch, so only isolated ones have tails worth showing.
std::vector<SpreadColumn> spread_columns(const Report& report, const Result& result) {
  const auto timing = report.run.settings.find("timing");
  std::vector<SpreadColumn> columns{{"min", &TimeStatistics::min}, {"max", &TimeStatistics::max}};
  if (!has_medians(report)) {
    const bool has_range = report.run.tool == "osu" || report.run.tool == "imb";
    if (!has_range) columns.clear();
  } else if (timing != report.run.settings.end() && timing->second == "isolated") {
    columns = {{"p95", &TimeStatistics::p95}, {"p99", &TimeStatistics::p99}};
  }
  if (result.key.strategy) columns.clear();  // its own column takes their room
  return columns;
}

std::string size_cell(const CaseKey& key, TableUnits units) {
  if (!key.bytes) return "-";
  return key.model ? format_bytes(*key.bytes) : units.size(*key.bytes);
}

/// The wider side of the median's interval.
std::optional<double> uncertainty(const TimeStatistics& time) {
  if (!time.median || !time.ci_low || !time.ci_high) return std::nullopt;
  return std::max(*time.median - *time.ci_low, *time.ci_high - *time.median) / *time.median;
}

Tone tone_of(const Result& result) {
  if (failed(result)) return Tone::bad;
  return result.status == ResultStatus::skipped ? Tone::warning : Tone::plain;
}

std::string describe_groups(const std::vector<GroupResult>& groups, TableUnits units) {
  const char* const unit = units.are_fixed ? " us" : "";
  std::vector<std::string> parts;
  const auto time = [&](const GroupResult& group) { return units.time(group.median_us); };
  if (groups.size() <= kMostGroupsListed) {
    for (const GroupResult& group : groups) parts.push_back(time(group));
    return fmt::format("by group: {}{}", fmt::join(parts, ", "), unit);
  }
  const auto [fastest, slowest] = std::ranges::minmax_element(groups, {}, &GroupResult::median_us);
  return fmt::format("{} groups: from {}{} (group {}) to {}{} (group {})", groups.size(),
                     time(*fastest), unit, fastest->index, time(*slowest), unit, slowest->index);
}

std::string describe_phases(const std::vector<PhaseTime>& phases, TableUnits units) {
  std::vector<std::string> parts;
  parts.reserve(phases.size());
  for (const PhaseTime& phase : phases) {
    parts.push_back(fmt::format("{} {}", phase.name, units.time(phase.median_us)));
  }
  return fmt::format("phases: {}{}", fmt::join(parts, ", "), units.are_fixed ? " us" : "");
}

std::string describe_numerics(const Numerics& numerics) {
  std::string text =
      fmt::format("error {:.2g} (relative {:.2g}, {} of the bound)", numerics.max_abs_error,
                  numerics.max_rel_error, format_percent(numerics.error_to_bound));
  if (numerics.ranks_agree) text += *numerics.ranks_agree ? "; ranks agree" : "; ranks differ";
  if (numerics.repeatable) text += *numerics.repeatable ? "; repeatable" : "; not repeatable";
  return text;
}

std::string describe_support(const Result& result) {
  if (result.support != "emulated") return "not emulated";
  return result.emulation ? "emulated: " + *result.emulation : "emulated";
}

std::vector<std::string> notes_of(const Result& result, const Result* above, TableUnits units) {
  std::vector<std::string> notes;
  // For the first row, the heading says this.
  if (above && result.support && describe_support(result) != describe_support(*above)) {
    notes.push_back(describe_support(result));
  }
  if (result.reason && !(above && above->reason == result.reason)) {
    notes.push_back(fmt::format("{}: {}", name_in(kResultStatuses, result.status), *result.reason));
  }
  if (const std::uint64_t wrong = result.wrong_elements.value_or(0); wrong > 0) {
    notes.push_back(counted(wrong, "wrong element"));
  }
  if (result.overlap) notes.push_back(format_percent(result.overlap) + " overlaps with compute");
  if (result.groups.size() > 1) notes.push_back(describe_groups(result.groups, units));
  if (!result.phases.empty()) notes.push_back(describe_phases(result.phases, units));
  if (result.numerics) notes.push_back(describe_numerics(*result.numerics));
  return notes;
}

std::string bandwidth_cell(const Result& result, std::optional<double> gbytes_s, TableUnits units) {
  if (units.are_fixed) return units.bandwidth(gbytes_s);
  if (result.group_size == 1) return "-";  // it moves no data
  // nccl-tests prints GB/s with two decimals, so its small sizes read 0.00.
  return gbytes_s == 0.0 && result.key.bytes > 0U ? "<10 MB/s" : units.bandwidth(gbytes_s);
}

/// "4 pairs, window 64" from "4_pairs+window_64".
std::string describe_mode(std::string mode) {
  std::ranges::replace(mode, '_', ' ');
  return fmt::format("{}", fmt::join(split(mode, '+'), ", "));
}

}  // namespace

std::string table_id(const Result& result) {
  CaseKey key = result.key;
  key.bucket_bytes.reset();
  if (key.strategy) key.strategy = "";
  return sweep_id(std::move(key));
}

std::string table_title(const Result& result) {
  const CaseKey& key = result.key;
  std::string title = key.collective;
  if (key.op) title += " " + *key.op;
  if (key.dtype) title += " " + *key.dtype;
  if (key.model) title += ", model " + *key.model;
  if (key.in_place) title += *key.in_place ? ", in place" : ", out of place";
  if (key.root) title += fmt::format(", root {}", *key.root);
  if (key.mode) title += ", " + describe_mode(*key.mode);
  if (result.memory.value_or("host") != "host") title += fmt::format(", {} memory", *result.memory);
  if (key.skew) title += ", skew " + *key.skew;
  if (key.data && *key.data != "exact") title += fmt::format(", {} data", *key.data);
  if (key.misalign != 0) title += fmt::format(", misaligned by {}", key.misalign);
  if (key.graph) title += ", graph";
  if (key.registered) title += ", registered";
  if (key.symmetric) title += ", symmetric";
  title += ", " + describe_layout(key.layout);
  if (result.group_size && key.layout != "world") {
    title += fmt::format(" ({})", counted(std::size_t(*result.group_size), "rank"));
  }
  return title;
}

Table empty_table(const Report& report, const Result& result, TableUnits units) {
  // With these widths a row takes 80 columns.
  Table table{.title = table_title(result),
              .columns = {{"size", true, result.key.strategy ? 9U : 7U}}};
  if (result.support == "emulated") table.notes.push_back(describe_support(result));
  std::vector<Column>& columns = table.columns;
  if (result.key.strategy) columns.push_back({"strategy", false, 16});
  columns.push_back({units.time_title(has_medians(report) ? "median" : "mean"), true, 9});
  if (has_medians(report)) columns.push_back({"+/-", true, 5});
  for (const SpreadColumn& spread : spread_columns(report, result)) {
    columns.push_back({units.time_title(spread.title), true, 8});
  }
  columns.push_back({units.title("algbw GB/s", "algbw"), true, 10});
  columns.push_back({units.title("busbw GB/s", "busbw"), true, 10});
  columns.push_back({"status", false, 9});
  return table;
}

Row result_row(const Report& report, const Result& result, const Result* above, TableUnits units) {
  Row row{{size_cell(result.key, units)}, tone_of(result), notes_of(result, above, units)};
  std::vector<std::string>& cells = row.cells;
  if (const auto& strategy = result.key.strategy) {
    cells.push_back(format_strategy(*strategy, result.key.bucket_bytes));
  }
  cells.push_back(units.time(result.time_us.typical()));
  if (has_medians(report)) cells.push_back(format_percent(uncertainty(result.time_us)));
  for (const SpreadColumn& spread : spread_columns(report, result)) {
    cells.push_back(units.time(result.time_us.*spread.field));
  }
  cells.push_back(bandwidth_cell(result, result.algbw_gbytes_s, units));
  cells.push_back(bandwidth_cell(result, result.busbw_gbytes_s, units));
  std::string status(name_in(kResultStatuses, result.status));
  if (row.tone == Tone::bad) {
    for (char& letter : status) letter = static_cast<char>(letter - 'a' + 'A');
  }
  cells.push_back(status);
  return row;
}

std::vector<std::vector<const Result*>> results_by_table(const Report& report) {
  std::unordered_map<std::string, std::size_t> places;
  std::vector<std::vector<const Result*>> tables;
  for (const Result& result : report.results) {
    const auto [place, is_new] = places.try_emplace(table_id(result), tables.size());
    if (is_new) tables.emplace_back();
    tables[place->second].push_back(&result);
  }
  for (auto& results : tables) {
    if (!results.front()->key.strategy) continue;
    std::ranges::stable_sort(results, {}, [](const Result* result) { return result->key.bytes; });
  }
  return tables;
}

std::vector<std::vector<const Result*>> results_with_failures_first(const Report& report) {
  auto tables = results_by_table(report);
  std::stable_partition(tables.begin(), tables.end(), [](const auto& results) {
    return std::ranges::any_of(results, [](const Result* result) { return failed(*result); });
  });
  return tables;
}

Table result_table(const Report& report, const std::vector<const Result*>& results,
                   TableUnits units) {
  Table table = empty_table(report, *results.front(), units);
  std::map<std::string, std::set<std::optional<std::uint64_t>>> sizes_by_cell;
  const Result* above = nullptr;
  for (const Result* result : results) {
    table.rows.push_back(result_row(report, *result, std::exchange(above, result), units));
    sizes_by_cell[table.rows.back().cells.front()].insert(result->key.bytes);
  }
  // Sizes that would read alike are given exactly.
  for (std::size_t i = 0; i < results.size(); ++i) {
    std::string& size = table.rows[i].cells.front();
    if (sizes_by_cell[size].size() > 1) size = size_cell(results[i]->key, kFixedUnits);
  }
  return table;
}

}  // namespace collbench
