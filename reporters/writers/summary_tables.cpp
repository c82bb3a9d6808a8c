#include "reporters/writers/summary_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/core/units.hpp"
#include "reporters/writers/history_tables.hpp"
#include "reporters/writers/postmortem.hpp"
#include "reporters/writers/tuning_tables.hpp"
#include "reporters/writers/verdict_tables.hpp"
#include "reporters/writers/wording.hpp"
#include "reporters/writers/workload.hpp"

namespace collbench {
namespace {

std::vector<Table> tidied(std::vector<Table> tables, std::size_t most_rows) {
  std::erase_if(tables,
                [](const Table& table) { return table.rows.empty() && table.notes.empty(); });
  for (Table& table : tables) cut_to(table, most_rows);
  return tables;
}

/// Each value that is not empty, once, in the order of the ranks.
std::vector<std::string> distinct(const std::vector<RankInfo>& ranks, const auto& field) {
  std::set<std::string> seen{""};
  std::vector<std::string> values;
  for (const RankInfo& rank : ranks) {
    const std::string& value = std::invoke(field, rank);
    if (seen.insert(value).second) values.push_back(value);
  }
  return values;
}

Table pattern_table(const PatternSummary& pattern) {
  const std::string best = format_strategy(pattern.best.strategy, pattern.best.bucket_bytes);
  Table table{.title = "Strategies of " + pattern.pattern_id,
              .columns = {{"strategy", false}, {"us per step"}, {"over the best"}}};
  table.notes.push_back(best == pattern.baseline
                            ? fmt::format("The best is {}: nothing beats it here.", best)
                            : fmt::format("The best is {}, {:.2f} times as fast as {}.", best,
                                          pattern.speedup, pattern.baseline));
  if (pattern.smallest_good_bucket_bytes) {
    table.notes.push_back(fmt::format("The smallest bucket within 5% of the best is {}.",
                                      format_size(*pattern.smallest_good_bucket_bytes)));
  }
  for (const StrategyTime& time : pattern.strategies) {
    const std::string name = format_strategy(time.strategy, time.bucket_bytes);
    const std::string over = "+" + format_percent(time.step_us / pattern.best.step_us - 1);
    table.rows.push_back({{name, format_microseconds(time.step_us), name == best ? "best" : over},
                          name == best ? Tone::good : Tone::plain});
  }
  return table;
}

Table sweep_table(const std::vector<SweepSummary>& sweeps) {
  if (sweeps.empty()) return {};
  Table table{
      .title = "Sweeps",
      .notes = {"The least time, the peak in GB/s, and the size that reaches half of it."},
      .columns = {{"sweep", false}, {"floor us"}, {"algbw"}, {"busbw"}, {"at"}, {"half at"}}};
  for (const SweepSummary& sweep : sweeps) {
    table.rows.push_back(
        {{sweep.sweep_id, format_microseconds(sweep.latency_floor_us),
          format_bandwidth(sweep.peak_algbw_gbytes_s), format_bandwidth(sweep.peak_busbw_gbytes_s),
          format_bytes(sweep.peak_bytes), format_bytes(sweep.half_peak_bytes)}});
  }
  return table;
}

Table comparison_basis(const Comparison& comparison) {
  constexpr std::size_t kMostFilesNamed = 5;
  Table table{.title = "Comparison"};
  std::vector<std::string>& notes = table.notes;
  if (!comparison.new_files.empty()) {
    notes.push_back("New: " + join_some(comparison.new_files, kMostFilesNamed));
  }
  notes.push_back("Baseline: " + join_some(comparison.baseline_files, kMostFilesNamed));
  if (!comparison.left_out.empty()) {
    notes.push_back("Left out: " + join_some(comparison.left_out, kMostFilesNamed));
  }
  notes.push_back(fmt::format("A regression must pass both the threshold of {} and the noise.",
                              format_percent(comparison.threshold)));
  std::vector<double> detectable;
  for (const CaseComparison& compared : comparison.cases) {
    const double slowdown = compared.detectable_slowdown.value_or(0);
    if (slowdown > 0) detectable.push_back(slowdown);
  }
  if (!detectable.empty()) {
    std::ranges::sort(detectable);
    notes.push_back(fmt::format(
        "The smallest detectable slowdown is {} in a typical case and {} in the noisiest.",
        format_percent(quantile_of_sorted(detectable, 0.5)), format_percent(detectable.back())));
  }
  return table;
}

Table case_table(const Comparison& comparison, CaseVerdict verdict, std::string title, Tone tone) {
  Table table{
      .title = std::move(title),
      .columns = {{"case", false}, {"baseline us"}, {"new us"}, {"change"}, {"detectable"}}};
  for (const CaseComparison& compared : comparison.cases) {
    if (compared.verdict != verdict) continue;
    const std::string sign = compared.change.value_or(0) > 0 ? "+" : "";
    table.rows.push_back(
        {{compared.case_id, format_microseconds(compared.baseline_us),
          format_microseconds(compared.new_us), sign + format_percent(compared.change),
          format_percent(compared.detectable_slowdown)},
         tone});
  }
  return table;
}

Table change_table(const Comparison& comparison) {
  Table table{.title = "Changes in the environment",
              .columns = {{"what", false}, {"baseline", false}, {"new", false}}};
  for (const EnvironmentChange& change : comparison.changes) {
    table.rows.push_back(
        {{change.what, change.before.value_or("(none)"), change.after.value_or("(none)")}});
  }
  return table;
}

}  // namespace

Table overview_table(std::span<const Report> reports) {
  const auto good = static_cast<std::size_t>(std::ranges::count_if(reports, passed));
  Table table{.title = good == reports.size()
                           ? fmt::format("PASSED: all {} reports", reports.size())
                           : fmt::format("FAILED: {} of {} reports did not pass",
                                         reports.size() - good, reports.size()),
              .columns = {{"report", false}, {"verdict", false}, {"summary", false}}};
  if (const auto since = slower_since(reports)) {
    table.title =
        good == reports.size()
            ? fmt::format("SLOWER since {}, though all {} reports passed their own checks", *since,
                          reports.size())
            : fmt::format("SLOWER since {}. {}", *since, table.title);
  }
  const std::vector<std::string> names = report_names(reports);
  for (std::size_t i = 0; i < reports.size(); ++i) {
    table.rows.push_back({{names[i], verdict_word(reports[i]), verdict_summary(reports[i])},
                          passed(reports[i]) ? Tone::plain : Tone::bad});
  }
  return table;
}

Table run_table(const Report& report) {
  constexpr std::size_t kMostNamed = 64;
  const RunInfo& run = report.run;
  Table table{.title = "About the run", .columns = {{"what", false}, {"value", false}}};
  const auto add = [&](const std::string& what, const std::optional<std::string>& value) {
    if (value && !value->empty()) table.rows.push_back({{what, *value}});
  };
  add("run", describe_run(report));
  add("read from", run.source);
  add("back end", run.backend_reason);
  add("launcher", run.launcher);
  if (run.duration_s) add("duration", format_duration(Seconds(*run.duration_s)));
  if (run.passes) add("passes", std::to_string(*run.passes));
  add("hosts", join_some(distinct(report.ranks, &RankInfo::host), kMostNamed));
  const auto gpu = [](const RankInfo& rank) { return rank.gpu.value_or(""); };
  add("GPUs", join_some(distinct(report.ranks, gpu), kMostNamed));
  add("transport", describe_transport(report));
  for (const auto& [name, value] : run.labels) add("label " + name, value);
  for (const auto& [name, value] : run.libraries) add(name, value);
  for (const auto& [name, value] : run.settings) add("setting " + name, value);
  for (const auto& [name, value] : run.variables) add(name, value);
  return table;
}

std::vector<Table> conclusion_tables(const Report& report, std::size_t most_rows) {
  std::vector<Table> tables = postmortem_tables(report);
  tables.reserve(tables.size() + report.conclusions.patterns.size() + 1);
  for (const PatternSummary& pattern : report.conclusions.patterns) {
    tables.push_back(pattern_table(pattern));
  }
  append(tables, report.workload ? workload_tables(*report.workload)
                                 : std::vector{sweep_table(report.conclusions.sweeps)});
  tables.insert(tables.end(),
                {affinity_table(report), ceiling_table(report), expectation_table(report)});
  if (report.tuning) append(tables, tuning_tables(*report.tuning));
  return tidied(std::move(tables), most_rows);
}

std::vector<Table> comparison_tables(const Report& report, std::size_t most_rows) {
  if (!report.comparison) return {};
  const Comparison& comparison = *report.comparison;
  Table unchanged = case_table(comparison, CaseVerdict::unchanged, "Unchanged cases", Tone::plain);
  cut_to(unchanged, most_rows / 3);  // they are most of the cases, and matter least
  return tidied({comparison_basis(comparison),
                 case_table(comparison, CaseVerdict::regressed, "Regressions", Tone::bad),
                 case_table(comparison, CaseVerdict::inconclusive,
                            "Inconclusive: noise could explain these changes", Tone::warning),
                 case_table(comparison, CaseVerdict::improved, "Improvements", Tone::good),
                 case_table(comparison, CaseVerdict::missing, "Missing cases", Tone::warning),
                 case_table(comparison, CaseVerdict::added, "New cases", Tone::plain),
                 std::move(unchanged), change_table(comparison)},
                most_rows);
}

}  // namespace collbench
