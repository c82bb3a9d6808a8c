#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporters/readers/case_table.hpp"
#include "reporters/readers/read.hpp"

namespace collbench::logs {

enum class Tool : std::uint8_t { nccl_tests, osu, imb };

/// One launch of another tool, as its log tells it. A row's key has the log's own size.
struct LoggedTest {
  Tool tool = Tool::nccl_tests;
  Report report;  // the run, the ranks and any findings; the results are in `cases`
  CaseTable cases;
  std::optional<std::string> collective;  // of the rows that name none
  std::optional<std::string> timing;
  std::optional<std::uint64_t> iterations;
  std::vector<std::uint64_t> colours;  // nccl-tests' group, for each of report.ranks
  bool repeats_in_place = false;       // our own table does, for a collective with one form
  bool graph = false;
  std::uint64_t misalign = 0;

  int footers = 0;
  bool cut_in_a_row = false;
  std::optional<std::string> death;  // the first line that tells of it
  bool timed_out = false;
  bool says_wrong = false;
  bool says_slow = false;
  bool several_worlds = false;  // more than one process took itself for rank 0
  std::uint64_t empty_rows = 0;
  std::uint64_t broken_rows = 0;

  /// Counts a row of size 0, which measures nothing, and keeps any other.
  void add(Result row);
  /// OSU prints no footer.
  bool has_ended() const { return footers > 0 || (tool == Tool::osu && !cut_in_a_row); }
};

/// The tests of one file so far.
struct Log {
  std::vector<LoggedTest> tests;

  LoggedTest& start(Tool tool);
  /// The last test, if it is this tool's.
  LoggedTest* current(Tool tool);
  /// After a clean footer, a death is that of a test that printed nothing.
  void record_death(std::string_view line);
};

Report to_report(LoggedTest test, const LogFacts& facts);

}  // namespace collbench::logs
