#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reporters/readers/case_table.hpp"
#include "reporters/readers/deaths.hpp"
#include "reporters/readers/mpi_columns.hpp"
#include "reporters/readers/read.hpp"

namespace collbench::logs {

enum class Tool : std::uint8_t { nccl_tests, osu, imb };

/// Rows of figures that no reader could explain.
struct UnknownRows {
  std::uint64_t count = 0;
  std::string first;

  void add(Words row);
};

/// One launch of another tool, as its log tells it. A row's key has the log's own size.
struct LoggedTest {
  Tool tool = Tool::nccl_tests;
  Report report;  // the run, the ranks and any findings; the results are in `cases`
  CaseTable cases;
  std::optional<std::string> collective;  // of the rows that name none
  std::optional<std::string> timing;
  std::optional<std::string> memory;
  bool memory_is_a_mode = false;  // the log has this benchmark in another kind of memory too
  std::optional<std::uint64_t> iterations;
  std::vector<std::uint64_t> colours;  // nccl-tests' group, for each of report.ranks
  bool repeats_in_place = false;       // our own table does, for a collective with one form
  bool graph = false;
  std::uint64_t misalign = 0;

  bool prints_footer = true;
  int footers = 0;
  bool cut_in_a_row = false;
  std::optional<Death> death;  // from the first line that tells of it
  bool timed_out = false;
  bool says_wrong = false;
  bool says_slow = false;
  bool several_worlds = false;  // more than one process took itself for rank 0
  std::uint64_t empty_rows = 0;
  std::uint64_t broken_rows = 0;
  UnknownRows unknown_rows;

  /// Counts a row of size 0, which measures nothing, and keeps any other.
  void add(Result row);
  /// Adds a row of OSU or IMB, or counts it as unreadable. False if the words are no row.
  bool add_row(const MpiColumns& columns, Words words, bool is_unfinished, Result row);
  bool has_ended() const { return footers > 0 || (!prints_footer && !cut_in_a_row); }
};

/// The tests of one file so far.
struct Log {
  std::vector<LoggedTest> tests;

  LoggedTest& start(Tool tool);
  /// The last test, if it is this tool's.
  LoggedTest* current(Tool tool);
  /// After a clean footer, a death is that of a test that printed nothing.
  void record_death(std::string_view line);
  /// Lets one benchmark's runs in several kinds of memory be different cases.
  void separate_memory_kinds();
};

Report to_report(LoggedTest test, const LogFacts& facts);

}  // namespace collbench::logs
