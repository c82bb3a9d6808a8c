#pragma once

#include <optional>
#include <string>

#include "reporters/readers/line.hpp"
#include "reporters/readers/logged_test.hpp"
#include "reporters/readers/mpi_columns.hpp"

namespace collbench::logs {

/// Reads what the Intel MPI Benchmarks print. One launch runs many benchmarks, each on more and
/// more of the ranks.
class ImbReader {
 public:
  explicit ImbReader(Log& log) : log_(log) {}

  /// Whether the line was theirs.
  bool read(const Line& line);

 private:
  struct Launch {
    std::string part;  // as the banner names it: "MPI-1", "MPI-RMA"
    std::optional<std::string> dtype;
    std::optional<std::string> reduction_dtype;
    std::optional<std::string> op;
  };
  struct Table {
    std::string benchmark;
    std::optional<int> processes;  // of one group
    int groups = 1;
    int waiting = 0;
    std::optional<std::string> mode;
    MpiColumns columns;
  };

  LoggedTest& open_test();
  void read_banner(const Line& line);
  void read_heading(const Line& line);
  bool read_group(const Line& line);
  bool read_mode(const Line& line);
  bool read_setting(const Line& line, LoggedTest& test);
  bool read_row(const Line& line, LoggedTest& test) const;
  Result blank_row() const;

  Log& log_;
  Launch launch_;
  Table table_;
};

}  // namespace collbench::logs
