#include "reporters/writers/conclusion_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "collectives/analysis/sweeps/conclusions.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/core/text.hpp"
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

std::vector<std::string> fastest_names(const Report& report, const PatternSummary& pattern) {
  std::vector<std::string> names;
  for (const StrategyTime& time : fastest_strategies(pattern, report.results)) {
    names.push_back(format_strategy(time.strategy, time.bucket_bytes));
  }
  return names;
}

std::string describe_fastest(const PatternSummary& pattern, const std::vector<std::string>& names) {
  const bool beats_baseline = std::ranges::count(names, pattern.baseline) == 0;
  const std::string gain =
      fmt::format("{:.2f} times as fast as {}", pattern.speedup, pattern.baseline);
  if (names.size() == 1) {
    return fmt::format("The best is {}{}.", names.front(), beats_baseline ? ", " + gain : "");
  }
  return fmt::format("No strategy is clearly the fastest: the intervals of {} overlap.{}",
                     some_of(names), beats_baseline ? " They are up to " + gain + "." : "");
}

/// Its collective alone, if no other pattern has that.
std::string short_name(const PatternSummary& pattern, const std::vector<PatternSummary>& all) {
  const auto collective = [](const PatternSummary& of) {
    return of.pattern_id.substr(0, of.pattern_id.find('/'));
  };
  const std::string name = collective(pattern);
  return std::ranges::count(all, name, collective) == 1 ? name : pattern.pattern_id;
}

Table pattern_table(const Report& report, const PatternSummary& pattern, TableUnits units) {
  const std::vector<std::string> fastest = fastest_names(report, pattern);
  Table table{.title = "Strategies of " + pattern.pattern_id,
              .notes = {describe_fastest(pattern, fastest)},
              .columns = {{"strategy", false},
                          {units.title("us per step", "time per step")},
                          {units.title("over the best", "over the fastest")}}};
  if (pattern.smallest_good_bucket_bytes) {
    table.notes.push_back(fmt::format("The smallest bucket within 5% of the fastest time is {}.",
                                      format_size(*pattern.smallest_good_bucket_bytes)));
  }
  for (const StrategyTime& time : pattern.strategies) {
    const std::string name = format_strategy(time.strategy, time.bucket_bytes);
    const bool is_fastest = std::ranges::count(fastest, name) > 0;
    const std::string over = "+" + format_percent(time.step_us / pattern.best.step_us - 1);
    table.rows.push_back(
        {{name, units.time(time.step_us), is_fastest && fastest.size() == 1 ? "best" : over},
         is_fastest ? Tone::good : Tone::plain});
  }
  return table;
}

Table sweep_table(const Report& report, TableUnits units) {
  std::set<std::string> without_data;
  for (const Result& result : report.results) {
    if (!units.are_fixed && result.group_size == 1) without_data.insert(sweep_id(result.key));
  }
  Table table{.title = "Sweeps",
              .columns = {{"sweep", false},
                          {units.title("floor us", "min latency")},
                          {units.title("algbw", "peak algbw")},
                          {units.title("busbw", "peak busbw")},
                          {units.title("at", "peak at")},
                          {units.title("half at", "half of peak at")}}};
  for (const SweepSummary& sweep : report.conclusions.sweeps) {
    if (without_data.contains(sweep.sweep_id)) continue;
    table.rows.push_back(
        {{sweep.sweep_id, units.time(sweep.latency_floor_us),
          units.bandwidth(sweep.peak_algbw_gbytes_s), units.bandwidth(sweep.peak_busbw_gbytes_s),
          format_nominal_size(sweep.peak_bytes), format_nominal_size(sweep.half_peak_bytes)}});
  }
  if (table.rows.empty()) return {};
  table.notes = {
      fmt::format("Minimum latency, peak bandwidth{}, and the message size at half of the peak.",
                  units.in_gbytes_s())};
  return table;
}

std::string describe_threshold(const Comparison& comparison) {
  return fmt::format("A slowdown counts if it exceeds both {} and the noise.",
                     format_percent(comparison.threshold));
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
  notes.push_back(describe_threshold(comparison));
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

Table case_table(const Comparison& comparison, CaseVerdict verdict, std::string title, Tone tone,
                 TableUnits units) {
  Table table{.title = std::move(title),
              .columns = {{"case", false},
                          {units.time_title("baseline")},
                          {units.time_title("new")},
                          {"change"},
                          {"detectable"}}};
  for (const CaseComparison& compared : comparison.cases) {
    if (compared.verdict != verdict) continue;
    const std::string sign = compared.change.value_or(0) > 0 ? "+" : "";
    table.rows.push_back(
        {{compared.case_id, units.time(compared.baseline_us), units.time(compared.new_us),
          sign + format_percent(compared.change), format_percent(compared.detectable_slowdown)},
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

Tone overview_tone(std::span<const Report> reports) {
  if (!std::ranges::all_of(reports, passed)) return Tone::bad;
  return slower_since(reports) ? Tone::warning : Tone::good;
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
  add("backend", describe_backend(run));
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

std::vector<Table> conclusion_tables(const Report& report, std::size_t most_rows,
                                     TableUnits units) {
  std::vector<Table> tables = postmortem_tables(report, units);
  tables.reserve(tables.size() + report.conclusions.patterns.size() + 1);
  for (const PatternSummary& pattern : report.conclusions.patterns) {
    tables.push_back(pattern_table(report, pattern, units));
  }
  append(tables, report.workload ? workload_tables(*report.workload, units)
                                 : std::vector{sweep_table(report, units)});
  tables.insert(tables.end(), {affinity_table(report), ceiling_table(report, units),
                               expectation_table(report, units)});
  if (report.tuning) append(tables, tuning_tables(*report.tuning, units));
  return tidied(std::move(tables), most_rows);
}

std::vector<Table> comparison_tables(const Report& report, std::size_t most_rows,
                                     TableUnits units) {
  if (!report.comparison) return {};
  const Comparison& comparison = *report.comparison;
  const auto cases = [&](CaseVerdict verdict, const char* title, Tone tone) {
    return case_table(comparison, verdict, title, tone, units);
  };
  Table unchanged = cases(CaseVerdict::unchanged, "Unchanged cases", Tone::plain);
  cut_to(unchanged, most_rows / 3);  // they are most of the cases, and matter least
  return tidied(
      {comparison_basis(comparison), cases(CaseVerdict::regressed, "Regressions", Tone::bad),
       cases(CaseVerdict::inconclusive, "Inconclusive: noise could explain these changes",
             Tone::warning),
       cases(CaseVerdict::improved, "Improvements", Tone::good),
       cases(CaseVerdict::missing, "Missing cases", Tone::warning),
       cases(CaseVerdict::added, "New cases", Tone::plain), std::move(unchanged),
       change_table(comparison)},
      most_rows);
}

Table fastest_strategies_table(const Report& report) {
  Table table{.title = "Fastest strategies",
              .columns = {{"pattern", false}, {"strategy", false}, {"per step"}, {"speed-up"}}};
  bool has_tie = false;
  for (const PatternSummary& pattern : report.conclusions.patterns) {
    const std::vector<std::string> names = fastest_names(report, pattern);
    has_tie |= names.size() > 1;
    const std::string name = names.size() == 1 ? names.front() : "tie: " + join_some(names, 2);
    const bool is_faster = std::ranges::count(names, pattern.baseline) == 0;
    table.rows.push_back(
        {{short_name(pattern, report.conclusions.patterns), name, format_time(pattern.best.step_us),
          is_faster ? fmt::format("{:.2f}x", pattern.speedup) : "-"}});
  }
  if (has_tie) table.notes = {"In a tie, the intervals of the times overlap."};
  return table;
}

std::vector<Table> brief_comparison_tables(const Report& report) {
  if (!report.comparison) return {};
  const Comparison& comparison = *report.comparison;
  Table changed{.title = fmt::format("Compared with {}",
                                     counted(comparison.baseline_files.size(), "baseline run")),
                .notes = {describe_threshold(comparison)}};
  for (const auto& [verdict, tone] :
       {std::pair(CaseVerdict::regressed, Tone::bad), {CaseVerdict::improved, Tone::good}}) {
    Table cases = case_table(comparison, verdict, "", tone, kScaledUnits);
    cases.columns.pop_back();  // what is detectable does not fit
    if (!cases.rows.empty()) changed.columns = cases.columns;
    append(changed.rows, std::move(cases.rows));
  }
  return {std::move(changed), change_table(comparison)};
}

}  // namespace collbench
