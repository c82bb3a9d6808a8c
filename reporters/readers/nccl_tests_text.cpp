#include "reporters/readers/nccl_tests_text.hpp"

#include <algorithm>
#include <utility>

#include "collectives/core/append.hpp"
#include "collectives/core/version.hpp"
#include "reporters/readers/nccl_tests_rows.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

void read_parameters(const Line& line, LoggedTest& test) {
  // "warmup iters: 5 iters: 20 agg iters: 1"
  const Words iters = line.after("iters:");
  if (iters.size() >= 3 && iters[1] == "iters:") {
    test.report.run.settings["warmup"] = iters[0];
    test.report.run.settings["iters"] = iters[2];
    test.iterations = number<std::uint64_t>(iters[2]);
  }
  test.timing = "pipelined";
  test.graph = number<int>(line.word_after("graph:")) > 0;
  test.misalign = number<std::uint64_t>(line.word_after("unalign:")).value_or(0);
}

/// A footer with no rows above it is that of another process.
bool is_over(const LoggedTest& test) {
  const bool has_rows = !test.cases.results().empty() || test.empty_rows > 0;
  return !test.several_worlds && (test.death || (test.footers > 0 && has_rows));
}

bool has_rows_of_unlisted_ranks_twice(const LoggedTest& test) {
  const auto repeats = [](const Result& row) { return row.samples > 1U; };
  return test.report.ranks.empty() && std::ranges::any_of(test.cases.results(), repeats);
}

std::string without_full_stop(std::string_view word) {
  return std::string(word.substr(0, word.size() - (word.ends_with('.') ? 1 : 0)));
}

}  // namespace

bool NcclTestsReader::read(const Line& line) {
  if (read_failure(line) || read_table(line) || read_device(line) || read_opening(line) ||
      read_footer(line)) {
    return true;
  }
  read_aside(line);
  return false;
}

void NcclTestsReader::finish() {
  if (LoggedTest* test = log_.current(Tool::nccl_tests)) table_.abandon_row(*test);
}

/// The test that this part belongs to. The next test starts where the last one did; a step back to
/// anywhere else is another process that prints at the same time.
LoggedTest& NcclTestsReader::enter(Part part) {
  LoggedTest* test = log_.current(Tool::nccl_tests);
  if (test != nullptr && part != Part::rows) table_.abandon_row(*test);
  const bool steps_back = part < part_;
  if (test == nullptr || (steps_back && part <= first_part_) ||
      (is_over(*test) && (steps_back || part < Part::devices))) {
    test = &log_.start(Tool::nccl_tests);
    test->collective = std::exchange(announced_, std::nullopt);
    table_ = {};
    first_part_ = part;
  } else if (steps_back && part < Part::heading) {
    test->several_worlds = true;
  }
  part_ = part;
  return *test;
}

bool NcclTestsReader::read_opening(const Line& line) {
  if (line.word_after("nccl-tests") == "version" || line.word_after("rccl-tests") == "version") {
    RunInfo& run = enter(Part::version).report.run;
    if (line.has("rccl-tests")) run.tool = "rccl-tests";
    run.tool_version = line.word_after("version");
    const std::string_view last = line.words().back();
    if (const auto code = number<int>(last.substr(last.find('=') + 1)); code > 0) {
      run.libraries[run.tool.substr(0, 4)] = nccl_version_name(code.value_or(0));
    }
  } else if (line.word_after("collbench") == "version" && line.has(" backend=")) {
    RunInfo& run = enter(Part::version).report.run;
    run.tool = "collbench nccl-tests";
    run.tool_version = line.word_after("version");
    run.backend = line.words().back().substr(line.words().back().find('=') + 1);
  } else if (line.has("Collective test starting:")) {
    enter(Part::name).collective = collective_of_program(line.word_after("starting:"));
  } else if (!line.after("nThread").empty() && line.has("minBytes")) {
    read_parameters(line, enter(Part::parameters));
  } else {
    return false;
  }
  return true;
}

/// "Rank 3 Group 0 Pid 4711 on node1 device 3 [0000:1b:00] NVIDIA H100"; old ones have no group.
bool NcclTestsReader::read_device(const Line& line) {
  const auto rank = number<int>(line.word_after("Rank"));
  const std::string_view host = line.word_after("on");
  if (!rank || *rank < 0 || line.after("Pid").empty() || host.empty()) return false;
  LoggedTest& test = enter(Part::devices);
  // Only the launcher's first process prints, and it lists rank 0 once.
  const bool again = *rank == 0 && !test.report.ranks.empty();
  if (again || (*rank == 0 && line.launcher_rank() > 0)) test.several_worlds = true;

  RankInfo info{.rank = *rank, .host = std::string(host)};
  const Words device = line.after("device");
  if (device.size() >= 3 && device[1].size() > 2 && device[1].starts_with('[') &&
      device[1] != "[none]") {
    info.pci_address = device[1].substr(1, device[1].size() - 2);
    info.gpu = joined(device.subspan(2));
  }
  test.report.ranks.push_back(std::move(info));
  test.colours.push_back(number<std::uint64_t>(line.word_after("Group")).value_or(0));
  table_.add_host(host);
  return true;
}

bool NcclTestsReader::read_table(const Line& line) {
  if (TableReader::starts_row(line)) {
    LoggedTest& test = enter(Part::rows);
    table_.start_row(line, test);
  } else if (TableReader::is_heading(line)) {
    enter(Part::heading);
    table_.read_heading(line, std::exchange(only_in_place_, false));
  } else {
    LoggedTest* test = log_.current(Tool::nccl_tests);
    return test != nullptr && table_.continue_row(line, *test);
  }
  return true;
}

bool NcclTestsReader::read_footer(const Line& line) {
  const bool bounds = line.has("Out of bounds values");
  if (!bounds && !line.has("Avg bus bandwidth") && !line.has("Collective test concluded:")) {
    return false;
  }
  if (log_.current(Tool::nccl_tests) == nullptr) return true;
  LoggedTest& test = enter(Part::footer);
  if (bounds) {
    test.says_wrong =
        test.says_wrong || line.has("FAILED") || number<double>(line.word_after(":")) > 0.0;
    if (test.says_wrong || line.has("OK")) ++test.footers;
    if (test.footers > 1) explain_second_footer(line);
  } else if (line.has("FAILED")) {
    test.says_slow = true;
  } else if (!test.collective) {
    test.collective = collective_of_program(line.word_after("concluded:"));
  }
  return true;
}

/// A second footer belongs to the test before, if that has none: the two ran at once. With no other
/// trace of a second process, it is only a script that repeats the verdict.
void NcclTestsReader::explain_second_footer(const Line& line) {
  std::vector<LoggedTest>& tests = log_.tests;
  LoggedTest& later = tests.back();
  if (line.launcher_rank() > 0 || has_rows_of_unlisted_ranks_twice(later)) {
    later.several_worlds = true;
  }
  if (tests.size() < 2) return;
  LoggedTest& earlier = tests[tests.size() - 2];
  if (earlier.tool != Tool::nccl_tests || earlier.footers > 0 || earlier.death) return;
  later.several_worlds = true;
  for (Result& row : earlier.cases.take()) later.add(std::move(row));
  append(later.report.ranks, earlier.report.ranks);
  tests.erase(tests.end() - 2);
}

/// "node1: Test NCCL failure common.cu:401 'unhandled system error'", often in the middle of a row.
bool NcclTestsReader::read_failure(const Line& line) {
  if (!line.has(": Test ")) return false;
  const bool timed_out = line.has(": Test timeout");
  if (!timed_out && !line.has(" failure")) return false;
  read_table(line);
  const std::string_view text = line.text();
  const std::size_t host = text.rfind(' ', text.find(": Test "));
  log_.record_death(text.substr(host + 1));
  log_.tests.back().timed_out = log_.tests.back().timed_out || timed_out;
  return true;
}

void NcclTestsReader::read_aside(const Line& line) {
  if (line.has("-place")) only_in_place_ = !line.has("out-of-place");
  if (line.has("_perf") && !line.has("NCCL ")) {
    for (const std::string_view word : line.words()) {
      const auto named = collective_of_program(word);
      if (named && word.ends_with("_perf") && find_named(kLoggedCollectives, *named)) {
        announced_ = named;
      }
    }
  }
  LoggedTest* test = log_.current(Tool::nccl_tests);
  if (test == nullptr || part_ == Part::footer) return;
  announced_ = part_ == Part::rows ? announced_ : std::nullopt;
  RunInfo& run = test->report.run;
  if (line.has("Blocking Enabled")) {
    test->timing = "isolated";
  } else if (line.has("has one form only")) {
    test->repeats_in_place = true;
  } else if (line.has("rccl-tests: Version")) {
    run.tool = "rccl-tests";
    run.tool_version = line.word_after("Version");
  } else if (line.has("CCL version")) {
    const bool is_rccl = line.has("RCCL version");
    const std::string_view word = line.word_after(line.has("version :") ? ":" : "version");
    if (is_rccl) run.tool = "rccl-tests";
    if (!word.empty()) {
      run.libraries.emplace(is_rccl ? "rccl" : "nccl", word.substr(0, word.find_first_of("+-")));
    }
  } else if (line.has(" set by environment to ")) {
    keep_variable(run, line.word_after("INFO"), without_full_stop(joined(line.after("to"))));
  }
}

}  // namespace collbench::logs
