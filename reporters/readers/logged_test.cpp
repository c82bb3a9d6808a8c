#include "reporters/readers/logged_test.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "collectives/core/data_type.hpp"
#include "collectives/core/text.hpp"
#include "reporters/readers/log_findings.hpp"
#include "reporters/readers/nccl_tests_rows.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

constexpr std::array<Named<Tool>, 3> kTools{
    {{Tool::nccl_tests, "nccl-tests"}, {Tool::osu, "osu"}, {Tool::imb, "imb"}}};

template <class Value>
void fill(std::optional<Value>& known, const std::optional<Value>& given) {
  if (!known) known = given;
}

void complete_ranks(LoggedTest& test, const LogFacts& facts) {
  Report& report = test.report;
  bool in_order = !report.ranks.empty();
  for (std::size_t i = 0; i < report.ranks.size(); ++i) {
    in_order = in_order && report.ranks[i].rank == static_cast<int>(i);
  }
  if (in_order && !test.several_worlds) {
    fill(report.run.world_size, std::optional(static_cast<int>(report.ranks.size())));
    report.layouts.push_back(layout_of_colours(test.colours));
  }
  fill(report.run.world_size, facts.ranks);
}

void complete_collective(LoggedTest& test, const LogFacts& facts) {
  fill(test.collective, facts.collective);
  const std::vector<Result>& rows = test.cases.results();
  if (test.collective || rows.empty() || !rows.front().key.collective.empty()) return;
  const auto& layouts = test.report.layouts;
  const std::optional<int> ranks = layouts.empty()
                                       ? test.report.run.world_size
                                       : static_cast<int>(layouts.front().groups.front().size());
  if (test.tool == Tool::nccl_tests) test.collective = deduce_collective(rows, ranks);
  test.report.findings.push_back(unnamed_collective(test.collective));
}

/// Leaves in the key what our own result of that collective has.
void trim_key(CaseKey& key, const LoggedCollective& collective) {
  key.op = collective.reduces ? std::optional(key.op.value_or("sum")) : std::nullopt;
  key.root = collective.rooted ? std::optional(key.root.value_or(0)) : std::nullopt;
  if (collective.name == "barrier") {
    key = {.collective = key.collective, .layout = key.layout, .mode = key.mode};
  }
}

/// Whether OSU or IMB gives the size of one rank's part, where ours is that of the whole buffer.
bool gives_one_part(const LoggedTest& test, const LoggedCollective& collective) {
  if (collective.name != "reduce_scatter") return collective.in_parts;
  constexpr std::string_view kChangedIn = "2019";
  const std::string version = test.report.run.tool_version.value_or(std::string(kChangedIn));
  return test.tool == Tool::imb && version.starts_with("20") && version >= kChangedIn;
}

/// OSU and IMB give no bandwidth.
void convert_mpi_sizes(Result& result, const LoggedTest& test, const LoggedCollective* collective) {
  CaseKey& key = result.key;
  if (!key.bytes) return;
  if (const auto* type = find_named(kDataTypes, key.dtype.value_or(""))) {
    result.count = *key.bytes / type->bytes;
  }
  if (collective != nullptr && gives_one_part(test, *collective)) {
    if (!result.group_size) {
      key.strategy = kSizePerRank;
      return;
    }
    *key.bytes *= static_cast<std::uint64_t>(*result.group_size);
  }
  if (result.time_us.mean.value_or(0) <= 0) return;
  const double algbw = static_cast<double>(*key.bytes) / result.time_us.mean.value_or(0) / 1e3;
  result.algbw_gbytes_s = algbw;
  if (collective != nullptr && result.group_size) {
    result.busbw_gbytes_s = algbw * bus_factor(*collective, *result.group_size);
  }
}

Result completed(Result result, const LoggedTest& test, const LogFacts& facts) {
  CaseKey& key = result.key;
  if (key.collective.empty()) {
    key.collective = test.collective.value_or(std::string(kUnknownCollective));
  }
  fill(key.dtype, facts.dtype);
  key.graph = test.graph;
  key.misalign = test.misalign;
  for (const Layout& layout : test.report.layouts) {
    key.layout = layout.name;
    result.group_size = static_cast<int>(layout.groups.front().size());
  }
  fill(result.group_size, test.report.run.world_size);
  result.timing = test.timing ? test.timing : facts.timing;
  result.memory = test.memory;
  if (test.memory_is_a_mode) add_mode(key.mode, test.memory.value_or(""));
  fill(result.calls_per_sample, test.iterations);
  if (result.status == ResultStatus::unchecked) result.reason = "the log shows no check";

  const auto* const known =
      std::ranges::find(kLoggedCollectives, key.collective, &LoggedCollective::name);
  const LoggedCollective* collective = known == kLoggedCollectives.end() ? nullptr : known;
  if (collective != nullptr) trim_key(key, *collective);
  if (test.tool != Tool::nccl_tests) convert_mpi_sizes(result, test, collective);
  return result;
}

}  // namespace

void UnknownRows::add(Words row) {
  constexpr std::size_t kLongestQuote = 100;
  if (count++ == 0) first = valid_utf8(first_characters(joined(row), kLongestQuote));
}

void LoggedTest::add(Result row) {
  if (repeats_in_place && row.key.in_place == true) return;
  if (row.key.bytes == 0U && row.status != ResultStatus::wrong) {
    if (row.key.in_place != true) ++empty_rows;
    return;
  }
  cases.add(std::move(row));
}

bool LoggedTest::add_row(const MpiColumns& columns, Words words, bool is_unfinished, Result row) {
  using Fit = MpiColumns::Fit;
  const Fit fit = columns.read(words, is_unfinished, row);
  if (fit == Fit::no_row) return false;
  cut_in_a_row = fit == Fit::cut;
  if (fit == Fit::whole) {
    add(std::move(row));
    return true;
  }
  says_wrong = says_wrong || row.status == ResultStatus::wrong;
  if (fit == Fit::unknown) {
    unknown_rows.add(words);
  } else {
    ++broken_rows;
  }
  return true;
}

LoggedTest& Log::start(Tool tool) {
  LoggedTest& test = tests.emplace_back(LoggedTest{.tool = tool});
  test.report.run.tool = name_in(kTools, tool);
  if (tool != Tool::nccl_tests) test.timing = "isolated";
  return test;
}

LoggedTest* Log::current(Tool tool) {
  return !tests.empty() && tests.back().tool == tool ? &tests.back() : nullptr;
}

void Log::record_death(std::string_view line) {
  if (tests.empty()) start(Tool::nccl_tests);
  const LoggedTest& last = tests.back();
  if (last.death || last.says_wrong || last.says_slow) return;
  if (last.footers > 0) start(last.tool);
  tests.back().death = death_told_by(line);
}

void Log::separate_memory_kinds() {
  std::map<std::optional<std::string>, std::set<std::string>> kinds_by_benchmark;
  for (const LoggedTest& test : tests) {
    if (test.memory) kinds_by_benchmark[test.collective].insert(*test.memory);
  }
  for (LoggedTest& test : tests) {
    test.memory_is_a_mode =
        test.memory != kHostMemory && kinds_by_benchmark[test.collective].size() > 1;
  }
}

Report to_report(LoggedTest test, const LogFacts& facts) {
  complete_ranks(test, facts);
  complete_collective(test, facts);
  RunInfo& run = test.report.run;
  fill(run.backend, facts.backend);
  fill(run.backend, std::optional<std::string>(test.tool == Tool::nccl_tests ? "nccl" : "mpi"));
  fill(run.started_at, facts.started_at);
  if (test.collective) run.settings["collectives"] = *test.collective;
  if (facts.complete && !test.cut_in_a_row) test.footers = std::max(test.footers, 1);

  for (Result& row : test.cases.take()) test.cases.add(completed(std::move(row), test, facts));
  test.report.results = test.cases.take();
  return judged(std::move(test));
}

}  // namespace collbench::logs
