#include "reporters/readers/osu.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "collectives/core/text.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

constexpr std::string_view kFan = "fan_bandwidth";

bool is_heading(const Line& line) {
  const std::string_view first = line.words().front();
  const bool starts_well =
      first == "Size" || first == "Avg" || first == "Operation" || first.starts_with("Overall");
  return starts_well && (line.has("(us)") || line.has("MB/s") || line.has("Messages/s"));
}

/// A name may have several words. It ends in its unit, unless it is one of a few without a unit.
std::vector<std::string> column_names(Words heading) {
  std::vector<std::string> names(1);
  for (const std::string_view word : heading) {
    const std::string& name = names.back() += lowercase(word);
    const bool is_whole = name.ends_with(')') || name.ends_with("/s") || name.ends_with("size") ||
                          name == "iterations" || name == "validation" || name == "operation";
    if (is_whole) names.emplace_back();
  }
  if (names.back().empty()) names.pop_back();
  return names;
}

/// `library` is the title's first word less its memory: "MPI", "NCCL", "MPI_Put" or "OpenSHMEM".
std::optional<std::string> benchmark_name(std::string_view library, Words rest) {
  std::vector<std::string_view> words;
  std::ranges::remove_copy(rest, std::back_inserter(words), "/");
  if (library.starts_with("MPI_")) {
    words.insert(words.begin(), library.substr(library.find('_') + 1));
    return lowercase(joined(words, "_"));
  }
  if (library == "OpenSHMEM" || library.starts_with("UPC")) words.insert(words.begin(), library);
  if (words.size() > 1 && words.back() == "Latency") words.pop_back();
  return words.empty() ? std::nullopt : std::optional(collective_named(joined(words, "_")));
}

/// From "CUDA", "ROCM", "MANAGED", "DEVICE" or "HOST".
std::string memory_named(std::string_view word) {
  if (word.empty() || word == "HOST") return std::string(kHostMemory);
  return std::string(word == "MANAGED" ? kManagedMemory : kGpuMemory);
}

/// "Send Buffer on DEVICE (D) and Receive Buffer on HOST (H)"
std::string memory_of_both_ends(const Line& line) {
  const Words rest = line.after("on");
  const auto second = std::ranges::find(rest, "on");
  const std::string from = memory_named(line.word_after("on"));
  const std::string to = rest.end() - second > 1 ? memory_named(second[1]) : from;
  return from == to ? from : from + " to " + to;
}

/// "MPI_Win_lock/unlock" gives "lock/unlock".
std::string_view window_call(const Line& line) { return line.text_after("MPI_Win_"); }

}  // namespace

bool OsuReader::read(const Line& line) {
  if (line.words().front() == "OSU" && line.has(" Test")) {
    read_title(line);
    return true;
  }
  if (is_heading(line)) {
    read_heading(line);
    return true;
  }
  if (read_preamble(line)) return true;
  LoggedTest* test = log_.current(Tool::osu);
  if (test == nullptr) return false;
  // The rows under a heading with other units do not belong to the table above it.
  if (line.words().front() == "Size" && !benchmark_.columns.empty()) {
    benchmark_.columns = MpiColumns({"size"});
  }
  return read_setting(line, *test) || read_window_table(line, *test) ||
         test->add_row(benchmark_.columns, line.words(), line.is_unfinished(),
                       benchmark_.blank_row) ||
         read_start_up(line, *test);
}

LoggedTest& OsuReader::start_test() {
  benchmark_ = {};
  LoggedTest& test = log_.start(Tool::osu);
  test.prints_footer = false;
  return test;
}

/// "OSU MPI-CUDA All-to-All Personalized Exchange Latency Test v7.4"
void OsuReader::read_title(const Line& line) {
  LoggedTest& test = start_test();
  const Preamble preamble = std::exchange(preamble_, {});
  benchmark_.blank_row.key.mode = preamble.mode;
  const Words title = line.after("OSU");
  const auto end = std::ranges::find(title, "Test");
  if (end == title.begin()) return;

  const std::vector<std::string_view> platform = split(title.front(), '-');
  test.collective = benchmark_name(platform.front(), Words(title.begin() + 1, end));
  // osu_neighbor_alltoallw prints the title of osu_alltoallw.
  if (preamble.has_neighbours && !line.has("Neighborhood")) {
    test.collective = "neighborhood_" + test.collective.value_or("");
  }
  test.memory = memory_named(platform.size() > 1 ? platform.back() : "");
  if (title.front().find("CCL") != std::string_view::npos) {
    test.report.run.backend = "nccl";
    test.memory = kGpuMemory;
  }
  const std::string_view version = line.word_after("Test");
  if (version.starts_with('v')) test.report.run.tool_version = version.substr(1);
}

bool OsuReader::read_preamble(const Line& line) {
  struct Count {
    std::string_view phrase;
    std::string_view usual;
    std::string_view name;
  };
  constexpr auto kCounts = std::to_array<Count>({
      {"Number of Sender threads:", "1", "sender_threads"},
      {"Number of Receiver threads:", "2", "receiver_threads"},
      {"Number of forked processes in sender:", "2", "sender_processes"},
      {"Number of forked processes in receiver:", "2", "receiver_processes"},
  });
  if (line.has("Time took to create topology graph")) return preamble_.has_neighbours = true;
  if (line.words().front() != "Number") return false;
  for (const Count& count : kCounts) {
    const std::string_view value = line.text_after(count.phrase);
    if (value.empty()) continue;
    if (value != count.usual) add_mode(preamble_.mode, fmt::format("{}_{}", value, count.name));
    return true;
  }
  return false;
}

void OsuReader::read_heading(const Line& line) {
  LoggedTest* test = log_.current(Tool::osu);
  if (test == nullptr || !benchmark_.columns.empty()) test = &start_test();
  std::vector<std::string> names = column_names(line.words());
  // osu_bw_fan_in and osu_bw_fan_out of 7.4 have osu_bw's title, and print MB/s under this heading.
  const auto latency = std::ranges::find(names, "avglatency(us)");
  if (latency != names.end() && (test->collective == "bandwidth" || test->collective == kFan)) {
    *latency = "mb/s";
    test->collective = kFan;
  }
  benchmark_.columns = MpiColumns(std::move(names));
}

bool OsuReader::read_setting(const Line& line, LoggedTest& test) {
  CaseKey& key = benchmark_.blank_row.key;
  if (line.has("Datatype: MPI_")) {
    const std::string_view type = line.words().back();
    key.dtype = dtype_named(type.substr(0, type.find('.')));
    benchmark_.columns = {};
    if (benchmark_.by_window) benchmark_.by_window = WindowTable();
  } else if (line.has("Window creation:") || line.has("Synchronization:")) {
    add_mode(key.mode, window_call(line));
  } else if (line.has("Send Buffer on") || line.has("Rank 0 Memory on")) {
    test.memory = memory_of_both_ends(line);
  } else if (line.has("[ pairs:")) {
    read_pairs(line);
  } else if (line.has("DATA VALIDATION ERROR") || (line.has("FAILED:") && line.has("validation"))) {
    test.says_wrong = true;
  } else {
    return false;
  }
  return true;
}

/// "[ pairs: 4 ] [ window size: 64 ]"
void OsuReader::read_pairs(const Line& line) {
  Result& row = benchmark_.blank_row;
  const std::optional<int> pairs = process_count(line.text_after("pairs:"));
  if (pairs) row.group_size = 2 * *pairs;
  const std::string_view window = line.text_after("window size:");
  if (window.empty()) return;
  if (pairs) add_mode(row.key.mode, counted(static_cast<std::size_t>(*pairs), "pair"));
  if (window == "varied") {
    benchmark_.by_window = WindowTable();
  } else {
    add_mode(row.key.mode, fmt::format("window_{}", window));
  }
}

bool OsuReader::read_window_table(const Line& line, LoggedTest& test) {
  if (!benchmark_.by_window) return false;
  WindowTable& table = *benchmark_.by_window;
  if (line.has("Message Rate Profile")) return table.is_repeating = true;
  const Words words = line.words();
  if (!std::ranges::all_of(words, is_number)) return false;
  if (table.is_repeating) return true;
  if (table.windows.empty()) {
    table.windows.assign(words.begin(), words.end());
    return true;
  }
  const MpiColumns columns({"size", "mb/s"});
  for (std::size_t i = 1; i <= table.windows.size(); ++i) {
    Result row = benchmark_.blank_row;
    add_mode(row.key.mode, "window_" + table.windows[i - 1]);
    std::vector fields{words.front()};
    if (i < words.size()) fields.push_back(words[i]);
    test.add_row(columns, fields, line.is_unfinished() && i + 1 >= words.size(), std::move(row));
  }
  return true;
}

/// osu_init and osu_hello print a sentence and no table.
bool OsuReader::read_start_up(const Line& line, LoggedTest& test) {
  if (test.collective == "hello_world" && line.has("This is a test with")) {
    if (!test.death) log_.tests.pop_back();  // it ran, and it measures nothing
    benchmark_ = {};
    return true;
  }
  const auto time_us = [&](std::string_view label) {
    const auto milliseconds = number<std::uint32_t>(line.text_after(label));
    return milliseconds ? std::optional(*milliseconds * 1e3) : std::nullopt;
  };
  if (test.collective != "init" || !time_us("avg:") || line.words().back() != "ms") return false;
  const std::string_view ranks = line.text_after("nprocs:");
  test.report.run.world_size = process_count(ranks.substr(0, ranks.find(',')));
  test.add({.time_us = {.mean = time_us("avg:"), .min = time_us("min:"), .max = time_us("max:")}});
  return true;
}

}  // namespace collbench::logs
