#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporters/readers/line.hpp"
#include "reporters/readers/logged_test.hpp"
#include "reporters/readers/mpi_columns.hpp"

namespace collbench::logs {

/// Reads what the OSU micro-benchmarks print.
class OsuReader {
 public:
  explicit OsuReader(Log& log) : log_(log) {}

  /// Whether the line was theirs.
  bool read(const Line& line);

 private:
  /// What a benchmark prints above its title.
  struct Preamble {
    std::optional<std::string> mode;
    bool has_neighbours = false;
  };
  /// osu_mbw_mr -V prints a bandwidth for each window size, and then the same as message rates.
  struct WindowTable {
    std::vector<std::string> windows;
    bool is_repeating = false;
  };
  struct Benchmark {
    Result blank_row{.key = {.in_place = false}};
    MpiColumns columns;
    std::optional<WindowTable> by_window;
  };

  LoggedTest& start_test();
  void read_title(const Line& line);
  bool read_preamble(const Line& line);
  void read_heading(const Line& line);
  bool read_setting(const Line& line, LoggedTest& test);
  void read_pairs(const Line& line);
  bool read_start_up(const Line& line, LoggedTest& test);
  bool read_window_table(const Line& line, LoggedTest& test);

  Log& log_;
  Preamble preamble_;
  Benchmark benchmark_;
};

}  // namespace collbench::logs
