#include "reporters/writers/sweep_overview.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "collectives/core/figures.hpp"
#include "collectives/core/text.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

using Line = SweepOverview::Line;

constexpr std::array<std::string_view, 4> kMainCollectives{"all_reduce", "all_gather",
                                                           "reduce_scatter", "all_to_all"};

std::size_t count_of(const Line& line, ResultStatus status) {
  return line.statuses.at(static_cast<std::size_t>(status));
}

bool has_failure(const Line& line) {
  return line.is_slow || count_of(line, ResultStatus::wrong) > 0 ||
         count_of(line, ResultStatus::hung) > 0 || count_of(line, ResultStatus::failed) > 0;
}

/// The words that can tell two sweeps of one collective apart.
std::vector<std::string> traits_of(const CaseKey& key) {
  return {key.op.value_or(""),
          key.dtype.value_or(""),
          key.in_place.value_or(false) ? "in place" : "",
          key.root ? fmt::format("root {}", *key.root) : "",
          key.mode.value_or(""),
          key.strategy ? format_strategy(*key.strategy, key.bucket_bytes) : "",
          key.skew.value_or(""),
          key.model.value_or(""),
          key.data.value_or("exact") == "exact" ? "" : key.data.value_or(""),
          key.misalign != 0 ? fmt::format("misaligned by {}", key.misalign) : "",
          key.graph ? "graph" : "",
          key.registered ? "registered" : "",
          key.symmetric ? "symmetric" : ""};
}

void name_variants(std::vector<Line>& lines, const std::vector<const CaseKey*>& keys) {
  std::map<std::pair<std::string, std::size_t>, std::set<std::string>> values;
  for (const CaseKey* key : keys) {
    const std::vector<std::string> traits = traits_of(*key);
    for (std::size_t i = 0; i < traits.size(); ++i) values[{key->collective, i}].insert(traits[i]);
  }
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const std::vector<std::string> traits = traits_of(*keys[line]);
    for (std::size_t i = 0; i < traits.size(); ++i) {
      const bool varies = values[{lines[line].collective, i}].size() > 1;
      if (varies && !traits[i].empty()) lines[line].variant += " " + traits[i];
    }
  }
}

void add_figures(Line& line, const Line& more) {
  if (more.latency_us) {
    line.latency_us = std::min(line.latency_us.value_or(*more.latency_us), *more.latency_us);
  }
  line.gbytes_s = std::max(line.gbytes_s, more.gbytes_s);
  if (more.share > line.share) {
    line.share = more.share;
    line.is_share_judged = more.is_share_judged;
  }
  for (std::size_t i = 0; i < line.statuses.size(); ++i) line.statuses.at(i) += more.statuses.at(i);
  line.is_slow |= more.is_slow;
}

/// Lines of one layout that get the same name become one. An empty name stands for "the others",
/// whose figures cannot be compared and are left out.
std::vector<Line> merged(const std::vector<Line>& lines, const auto& name_of) {
  std::vector<Line> fewer;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  std::map<std::size_t, std::set<std::string>> others;
  std::map<std::string, std::size_t> layout_order;
  for (const Line& line : lines) {
    const std::string name = line.group_size == 1 ? "" : name_of(line);
    const auto [place, is_new] = places.try_emplace({line.layout, name}, fewer.size());
    if (is_new) fewer.push_back({name, "", line.layout, line.group_size});
    add_figures(fewer[place->second], line);
    if (name.empty()) others[place->second].insert(line.collective);
    layout_order.try_emplace(line.layout, layout_order.size());
  }
  for (const auto& [place, collectives] : others) {
    Line& line = fewer[place];
    const char* const noun = line.group_size == 1 ? "collective" : "other";
    line.variant =
        collectives.size() == 1 ? *collectives.begin() : counted(collectives.size(), noun);
    line.latency_us = line.gbytes_s = line.share = std::nullopt;
  }
  std::ranges::stable_sort(fewer, {}, [&](const Line& line) {
    return std::pair(layout_order.at(line.layout), line.collective.empty());
  });
  return fewer;
}

/// "passed", "3/15 WRONG".
std::string status_of(const Line& line) {
  const std::size_t total = std::reduce(line.statuses.begin(), line.statuses.end());
  const auto some = [&](std::size_t count, std::string_view word) {
    return count == total ? std::string(word) : fmt::format("{}/{} {}", count, total, word);
  };
  for (const auto& [status, word] : {std::pair(ResultStatus::wrong, "WRONG"),
                                     {ResultStatus::hung, "HUNG"},
                                     {ResultStatus::failed, "FAILED"}}) {
    if (const std::size_t count = count_of(line, status); count > 0) return some(count, word);
  }
  if (line.is_slow) return "TOO SLOW";
  for (const ResultStatus status : {ResultStatus::unchecked, ResultStatus::skipped}) {
    if (const std::size_t count = count_of(line, status); count > 0) {
      return some(count, name_in(kResultStatuses, status));
    }
  }
  return "passed";
}

Row row_of(const Line& line, bool with_share) {
  Row row{{line.collective + line.variant, describe_layout(line.layout),
           format_time(line.latency_us), format_speed(line.gbytes_s)}};
  if (line.group_size && line.layout != "world") {
    row.cells[1] += fmt::format(" ({})", *line.group_size);
  }
  if (with_share) {
    const std::string share = line.share ? fmt::format("{:.0f}%", 100 * *line.share) : "-";
    row.cells.push_back(line.share && !line.is_share_judged ? "(" + share + ")" : share);
  }
  row.cells.push_back(status_of(line));
  if (has_failure(line)) {
    row.tone = Tone::bad;
  } else if (count_of(line, ResultStatus::skipped) > 0 ||
             (line.is_share_judged && line.share < kLowestGoodShare)) {
    row.tone = Tone::warning;
  }
  return row;
}

std::unordered_set<std::string> slow_cases_of(const Report& report) {
  std::unordered_set<std::string> ids;
  for (const Finding& finding : report.findings) {
    const bool is_slow =
        finding.severity == Severity::error && exit_code_of(finding.kind) == ExitCode::slow;
    if (is_slow && finding.case_id) ids.insert(*finding.case_id);
  }
  for (const CaseComparison& compared : report.comparison.value_or(Comparison()).cases) {
    if (compared.verdict == CaseVerdict::regressed) ids.insert(compared.case_id);
  }
  return ids;
}

/// OSU and IMB print no bandwidth.
std::optional<double> algorithm_bandwidth(const Result& result, double time_us) {
  if (result.algbw_gbytes_s || !result.key.bytes) return result.algbw_gbytes_s;
  return static_cast<double>(*result.key.bytes) / time_us / 1e3;
}

}  // namespace

SweepOverview::SweepOverview(const Report& report)
    : has_bus_bandwidth_(std::ranges::all_of(report.results, [](const Result& result) {
        return result.busbw_gbytes_s || !is_timed(result) || result.key.bytes.value_or(0) == 0 ||
               result.group_size == 1;
      })) {
  const std::unordered_set<std::string> slow_cases = slow_cases_of(report);
  std::unordered_map<std::string, std::size_t> places;
  std::vector<const CaseKey*> keys;
  std::vector<const Result*> results;
  results.reserve(report.results.size());
  for (const Result& result : report.results) {
    results.push_back(&result);
    const auto [place, is_new] = places.try_emplace(sweep_id(result.key), sweeps_.size());
    if (is_new) {
      sweeps_.push_back({result.key.collective, "", result.key.layout, result.group_size});
      keys.push_back(&result.key);
    }
    Line point{.is_slow = slow_cases.contains(result.case_id)};
    ++point.statuses.at(static_cast<std::size_t>(result.status));
    if (is_timed(result)) {
      point.latency_us = result.time_us.typical();
      point.gbytes_s = has_bus_bandwidth_
                           ? result.busbw_gbytes_s
                           : algorithm_bandwidth(result, point.latency_us.value_or(1));
    }
    add_figures(sweeps_[place->second], point);
  }
  for (const SweepCeiling& sweep : report.ceilings) {
    const auto place = places.find(sweep.sweep_id);
    if (place == places.end()) continue;
    add_figures(sweeps_[place->second],
                {.share = sweep.share,
                 .is_share_judged = sweep.on_plateau || sweep.share >= kLowestGoodShare});
  }
  name_variants(sweeps_, keys);
  sizes_ = describe_sizes(results);
}

Table SweepOverview::table(std::size_t most_rows) const {
  const auto is_main = [](const Line& line) {
    return std::ranges::count(kMainCollectives, line.collective) > 0;
  };
  Table table{.title = sizes_.empty() ? "Results" : "Results for " + sizes_};
  std::vector<Line> lines =
      merged(sweeps_, [](const Line& line) { return line.collective + line.variant; });
  if (lines.size() > most_rows) {
    const std::vector<Line> collectives =
        merged(sweeps_, [](const Line& line) { return line.collective; });
    if (collectives.size() < lines.size()) table.title += " (the best of each collective's sweeps)";
    const auto keeping = [&](bool failures) {
      return merged(sweeps_, [&](const Line& line) {
        const auto is_failing_row = [&](const Line& row) {
          return row.collective == line.collective && row.layout == line.layout && has_failure(row);
        };
        const bool is_kept =
            is_main(line) || (failures && std::ranges::any_of(collectives, is_failing_row));
        return is_kept ? line.collective : "";
      });
    };
    lines = collectives;
    if (lines.size() > most_rows) lines = keeping(/*failures=*/true);
    if (lines.size() > most_rows) lines = keeping(/*failures=*/false);
  }
  const bool with_share =
      std::ranges::any_of(lines, [](const Line& line) { return line.share.has_value(); });
  table.columns = {{"collective", false},
                   {"groups", false},
                   {"min latency"},
                   {has_bus_bandwidth_ ? "peak busbw" : "peak algbw"}};
  if (with_share) table.columns.push_back({"of ceiling"});
  table.columns.push_back({"status", false});
  for (const Line& line : lines) table.rows.push_back(row_of(line, with_share));
  if (std::ranges::any_of(lines,
                          [](const Line& line) { return line.share && !line.is_share_judged; })) {
    table.notes.emplace_back("A share in brackets is not judged, as the sizes are too small.");
  }
  cut_to(table, most_rows);
  return table;
}

}  // namespace collbench
