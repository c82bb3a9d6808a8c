#include "reporters/readers/imb.hpp"

#include <algorithm>

#include "collectives/core/text.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

/// "Benchmarking Multi-PingPong", or "Benchmarking Stencil2D (2 x 4)".
bool is_title(Words words) {
  return words.front() == "Benchmarking" &&
         (words.size() == 2 || (words.size() > 2 && words[2].starts_with('(')));
}

/// Only the command line, which IMB repeats, tells that a GPU build ran, and on which memory.
bool is_gpu_program(std::string_view word) {
  return word.ends_with("-GPU") && word.find("IMB-") != std::string_view::npos;
}

std::string_view memory_of_gpu_build(std::string_view allocation) {
  if (allocation == "cpu" || allocation == "host") return kHostMemory;
  return allocation == "shared" ? kManagedMemory : kGpuMemory;
}

Result skipped(Result row, Words why) {
  row.status = ResultStatus::skipped;
  row.reason = "IMB says: " + joined(why);
  return row;
}

}  // namespace

bool ImbReader::read(const Line& line) {
  const Words words = line.words();
  if (line.has("Intel") && line.has("MPI Benchmark")) {
    read_banner(line);
  } else if (is_title(words)) {
    const std::string_view name = words[1].substr(words[1].starts_with("Multi-") ? 6 : 0);
    table_ = {.benchmark = collective_named(name)};
  } else if (line.has("repetitions") && (line.has("[usec]") || line.has("/sec"))) {
    read_heading(line);
  } else if (!read_group(line) && !read_mode(line)) {
    LoggedTest* test = log_.current(Tool::imb);
    return test != nullptr && (read_setting(line, *test) || read_row(line, *test));
  }
  return true;
}

/// "Intel(R) MPI Benchmarks 2021.11, MPI-1 part"
void ImbReader::read_banner(const Line& line) {
  const Words words = line.words();
  const auto version = std::ranges::find_if(
      words, [](std::string_view word) { return word.find_first_of("0123456789") <= 1; });
  launch_ = {.part = std::string(line.text_after(","))};
  table_ = {};
  LoggedTest& test = log_.start(Tool::imb);
  if (version != words.end()) test.report.run.tool_version = version->substr(0, version->find(','));
  test.memory = kHostMemory;
  test.prints_footer = launch_.part != "MT";
}

void ImbReader::read_heading(const Line& line) {
  LoggedTest& test = open_test();
  std::vector<std::string> names;
  std::ranges::transform(line.words(), std::back_inserter(names), lowercase);
  table_.columns = MpiColumns(std::move(names));
  if (table_.processes) {
    const std::int64_t ranks = std::int64_t{*table_.processes} * table_.groups + table_.waiting;
    test.report.run.world_size = process_count(std::to_string(ranks));
  }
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
    const std::string_view count = line.word_after("=");
    table_.processes = process_count(count.substr(0, count.find(';')));
    const std::string_view threads = line.text_after("(threads:");
    if (!threads.empty() && threads != "1)") {
      add_mode(table_.mode, fmt::format("{} threads", threads.substr(0, threads.find(')'))));
    }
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

bool ImbReader::read_mode(const Line& line) {
  constexpr std::string_view kUsualWindow = "64";
  if (line.words().front() == "window_size") {
    const std::string_view size = line.word_after("=");
    if (size != kUsualWindow) add_mode(table_.mode, fmt::format("window {}", size));
    return true;
  }
  const std::string_view mode = line.text_after("MODE:");
  if (!mode.ends_with("AGGREGATE")) return false;
  table_.mode.reset();
  // IMB-EXT, the "MPI-2" part, has the names of IMB-RMA's benchmarks but uses fences.
  if (launch_.part == "MPI-2") add_mode(table_.mode, "ext");
  // Most of IMB-IO's benchmarks have only the aggregate mode, so there it is the default.
  if (launch_.part != "MPI-IO" || mode != "AGGREGATE") add_mode(table_.mode, mode);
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
  } else if ((line.has("BENCHMARK") && line.has("FAILED")) || line.has("CHECK FAILURES:")) {
    test.says_wrong = true;
  } else if (line.has("NO SUCCESSFUL EXECUTIONS")) {
    test.add(skipped(blank_row(), words));
  } else if (test.cases.results().empty() && std::ranges::any_of(words, is_gpu_program)) {
    test.memory = memory_of_gpu_build(line.word_after("-mem_alloc_type"));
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
                     .in_place = false,
                     .mode = table_.mode},
             .group_size = table_.processes};
  if (table_.groups > 1 || table_.waiting > 0) {
    row.key.layout =
        fmt::format("{}:{}", table_.groups > 1 ? "block" : "first", table_.processes.value_or(0));
  }
  return row;
}

bool ImbReader::read_row(const Line& line, LoggedTest& test) const {
  const Words words = line.words();
  Result row = blank_row();
  if (!line.has("time-out") && !line.has("out-of-mem") && !line.has("int-overflow")) {
    return test.add_row(table_.columns, words, line.is_unfinished(), std::move(row));
  }
  const auto why = std::ranges::find_if_not(words, is_number);
  if (table_.columns.read({words.begin(), why}, false, row) == MpiColumns::Fit::no_row) {
    return false;
  }
  test.add(skipped(std::move(row), {why, words.end()}));
  return true;
}

}  // namespace collbench::logs
