#include "reporters/writers/tuning_tables.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

std::string format_speedup(double speedup) { return fmt::format("{:.2f}x", speedup); }

std::string size_of(std::uint64_t bytes, TableUnits units) {
  return bytes > 0 ? units.size(bytes) : "any";
}

/// The recommended candidate, or else the fastest.
const Candidate* best_of(const TunedCase& tuned) {
  const auto best = std::ranges::min_element(tuned.candidates, {}, [&](const Candidate& one) {
    return std::pair(one.algorithm != tuned.recommended, one.time_us.value_or(HUGE_VAL));
  });
  return best != tuned.candidates.end() && best->time_us ? &*best : nullptr;
}

Row case_row(const TunedCase& tuned, TableUnits units) {
  const Candidate* best = best_of(tuned);
  Row row{{size_of(tuned.bytes, units), "-", "-", "-", "-", "-"}};
  if (tuned.recommended) {
    row = {{size_of(tuned.bytes, units), units.time(tuned.default_us), *tuned.recommended,
            units.time(tuned.tuned_us), format_speedup(tuned.speedup.value_or(1)), "confirmed"},
           Tone::good};
  } else if (best != nullptr) {
    row.cells = {size_of(tuned.bytes, units),
                 units.time(tuned.candidates.front().time_us),
                 best->algorithm,
                 units.time(best->time_us),
                 "-",
                 "keep the default"};
    if (!units.are_fixed && best != &tuned.candidates.front()) {
      row.notes.emplace_back("not clearly faster than the default");
    }
  }
  for (const Candidate& one : tuned.candidates) {
    if (one.status > CandidateStatus::skipped) {
      row.tone = Tone::bad;
      row.notes.push_back(
          fmt::format("{}: {}", one.algorithm, name_in(kCandidateStatuses, one.status)));
    } else if (one.reason && one.status != CandidateStatus::skipped) {
      row.notes.push_back(fmt::format("{}: {}", one.algorithm, *one.reason));
    }
  }
  return row;
}

Table sweep_table(const std::vector<const TunedCase*>& cases, TableUnits units) {
  Table table{.title = "Algorithms of " + cases.front()->sweep_id,
              .columns = {{"size"},
                          {units.time_title("default")},
                          {units.title("best", "fastest"), false},
                          {units.title("its us", "its time")},
                          {"speed-up"},
                          {"verdict", false}}};
  std::map<std::string, std::map<std::string, std::size_t>> skipped;  // by reason and algorithm
  for (const TunedCase* tuned : cases) {
    table.rows.push_back(case_row(*tuned, units));
    for (const Candidate& one : tuned->candidates) {
      if (one.status == CandidateStatus::skipped) ++skipped[one.reason.value_or("")][one.algorithm];
    }
  }
  for (const auto& [reason, algorithms] : skipped) {
    std::vector<std::string> names;
    for (const auto& [name, times] : algorithms) {
      names.push_back(
          times == cases.size() ? name : fmt::format("{} (at {})", name, counted(times, "size")));
    }
    table.notes.push_back(fmt::format("Skipped {}: {}", join_words(names), reason));
  }
  return table;
}

std::string range_of(const std::string& low, const std::string& high) {
  return low == high ? low : low + " to " + high;
}

Row rule_row(const TuningRule& rule, bool has_file, TableUnits units) {
  Row row{{rule.collective, std::to_string(rule.group_size),
           range_of(size_of(rule.min_bytes, units), size_of(rule.max_bytes, units)), rule.algorithm,
           range_of(format_speedup(rule.min_speedup), format_speedup(rule.max_speedup))}};
  if (has_file) return row;
  std::vector<std::string> settings, sizes;
  for (const auto& [name, value] : rule.settings) {
    settings.push_back(fmt::format("{}={}", name, value));
  }
  row.notes.push_back(fmt::format("{}", fmt::join(settings, " ")));
  for (const std::uint64_t bytes : rule.slower_at_bytes) sizes.push_back(units.size(bytes));
  if (!sizes.empty()) {
    row.notes.push_back(
        fmt::format("These apply to all sizes, and were slower at {}.", some_of(sizes)));
  }
  return row;
}

Table rule_table(const Tuning& tuning, TableUnits units) {
  Table table{.title = "Recommendations"};
  if (tuning.rules.empty()) {
    const bool disagree = std::ranges::any_of(
        tuning.cases, [](const TunedCase& tuned) { return tuned.recommended.has_value(); });
    table.notes.push_back(
        disagree ? "None: cases of one size and rank count have different winners. Tune one type "
                   "and layout at a time."
                 : fmt::format("None: no algorithm beat the default by both {} and the noise.",
                               format_percent(tuning.threshold)));
    return table;
  }
  table.columns = {{"collective", false},
                   {"ranks"},
                   {"sizes", false},
                   {"algorithm", false},
                   {"speed-up", false}};
  for (const TuningRule& rule : tuning.rules) {
    table.rows.push_back(rule_row(rule, tuning.rules_file.has_value(), units));
  }
  return table;
}

}  // namespace

std::vector<std::vector<const TunedCase*>> sweeps_of(const Tuning& tuning) {
  std::vector<std::vector<const TunedCase*>> sweeps;
  for (const TunedCase& tuned : tuning.cases) {
    if (sweeps.empty() || sweeps.back().back()->sweep_id != tuned.sweep_id) sweeps.emplace_back();
    sweeps.back().push_back(&tuned);
  }
  return sweeps;
}

std::vector<Table> tuning_tables(const Tuning& tuning, TableUnits units) {
  std::vector<Table> tables;
  for (const auto& cases : sweeps_of(tuning)) tables.push_back(sweep_table(cases, units));
  append(tables, recommendation_tables(tuning, units));
  return tables;
}

std::vector<Table> recommendation_tables(const Tuning& tuning, TableUnits units) {
  if (tuning.cases.empty()) return {};
  std::vector<Table> tables{rule_table(tuning, units)};
  if (tuning.flags) {
    tables.push_back({.title = "Rules file",
                      .notes = {"Every host must be able to read it."},
                      .columns = {{"flags for mpirun", false}},
                      .rows = {{{*tuning.flags}}}});
  }
  return tables;
}

}  // namespace collbench
