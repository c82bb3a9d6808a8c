#include "reporters/readers/imb.hpp"

#include <algorithm>

#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

std::optional<int> process_count(std::string_view word) {
  constexpr int kMost = 1 << 24;
  const auto count = number<int>(word);
  return count > 0 && count <= kMost ? count : std::nullopt;
}

void read_field(std::string_view column, double figure, Result& row) {
  const auto whole = static_cast<std::uint64_t>(std::min(figure, 1e18));
  if (column == "bytes") {
    row.key.bytes = whole;
  } else if (column == "repetitions") {
    row.calls_per_sample = whole;
  } else if (column == "t_avg[usec]" || column == "t[usec]" || column == "t_pure[usec]") {
    row.time_us.mean = figure;
  } else if (column == "t_min[usec]") {
    row.time_us.min = figure;
  } else if (column == "t_max[usec]") {
    row.time_us.max = figure;
  } else if (column == "defects") {
    row.status = figure == 0 ? ResultStatus::passed : ResultStatus::wrong;
  }
}

}  // namespace

bool ImbReader::read(const Line& line) {
  const Words words = line.words();
  if (line.has("Intel") && line.has("MPI Benchmark")) {
    const auto version = std::ranges::find_if(
        words, [](std::string_view word) { return word.find_first_of("0123456789") <= 1; });
    RunInfo& run = log_.start(Tool::imb).report.run;
    if (version != words.end()) run.tool_version = version->substr(0, version->find(','));
    launch_ = {};
    table_ = {};
  } else if (words.size() == 2 && words.front() == "Benchmarking") {
    const std::string_view name = words[1].substr(words[1].starts_with("Multi-") ? 6 : 0);
    table_ = {.benchmark = collective_named(name)};
  } else if (line.has("repetitions") && line.has("[usec]")) {
    LoggedTest& test = open_test();
    table_.columns.assign(words.begin(), words.end());
    if (table_.processes) {
      const std::int64_t ranks = std::int64_t{*table_.processes} * table_.groups + table_.waiting;
      test.report.run.world_size = process_count(std::to_string(ranks));
    }
  } else if (!read_group(line)) {
    LoggedTest* test = log_.current(Tool::imb);
    return test != nullptr && (read_setting(line, *test) || read_row(line, *test));
  }
  return true;
}

/// A pasted table has no banner.
LoggedTest& ImbReader::open_test() {
  LoggedTest* test = log_.current(Tool::imb);
  if (test != nullptr && test->footers == 0) return *test;
  launch_ = {};
  return log_.start(Tool::imb);
}

bool ImbReader::read_group(const Line& line) {
  if (line.word_after("processes") == "=") {
    table_.processes = process_count(line.word_after("="));
  } else if (line.has("waiting in MPI_Barrier")) {
    table_.waiting = process_count(line.word_after("(")).value_or(0);
  } else if (line.has("each running simultaneous")) {
    table_.groups = process_count(line.word_after("(")).value_or(1);
    table_.processes = process_count(line.word_after("of"));
  } else {
    return false;
  }
  return true;
}

bool ImbReader::read_setting(const Line& line, LoggedTest& test) {
  const Words words = line.words();
  if (words.front() == "MPI_Datatype") {
    (line.has("reductions") ? launch_.reduction_dtype : launch_.dtype) = dtype_named(words.back());
  } else if (words.front() == "MPI_Op") {
    launch_.op = op_named(words.back());
  } else if (line.has("All processes entering MPI_Finalize")) {
    test.footers = 1;
    table_ = {};
  } else if (line.has("BENCHMARK") && line.has("FAILED")) {
    test.says_wrong = true;
  } else {
    return false;
  }
  return true;
}

Result ImbReader::blank_row() const {
  const bool reduces = table_.benchmark.find("reduce") != std::string::npos;
  Result row{.key = {.collective = table_.benchmark,
                     .op = reduces ? launch_.op : std::nullopt,
                     .dtype = reduces ? launch_.reduction_dtype : launch_.dtype,
                     .in_place = false},
             .group_size = table_.processes};
  if (table_.groups > 1 || table_.waiting > 0) {
    row.key.layout =
        fmt::format("{}:{}", table_.groups > 1 ? "block" : "first", table_.processes.value_or(0));
  }
  return row;
}

bool ImbReader::read_row(const Line& line, LoggedTest& test) const {
  const Words words = line.words();
  if (table_.columns.empty() || !number<std::uint64_t>(words.front())) return false;
  Result row = blank_row();
  std::size_t fields = 0;
  for (; fields < std::min(words.size(), table_.columns.size()); ++fields) {
    const double figure = number<double>(words[fields]).value_or(-1);
    if (figure < 0) break;
    read_field(table_.columns[fields], figure, row);
  }
  if (line.has("time-out") || line.has("out-of-mem") || line.has("int-overflow")) {
    row.status = ResultStatus::skipped;
    row.reason = "IMB says: " + joined(words.subspan(fields));
  } else if (fields == 1 && words.size() > 1) {
    return false;
  } else if (fields < table_.columns.size() || !row.time_us.mean) {
    ++test.broken_rows;
    return true;
  }
  test.add(std::move(row));
  return true;
}

}  // namespace collbench::logs
