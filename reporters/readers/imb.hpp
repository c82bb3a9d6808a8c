#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporters/readers/line.hpp"
#include "reporters/readers/logged_test.hpp"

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
    std::optional<std::string> dtype;
    std::optional<std::string> reduction_dtype;
    std::optional<std::string> op;
  };
  struct Table {
    std::string benchmark;
    std::optional<int> processes;  // of one group
    int groups = 1;
    int waiting = 0;
    std::vector<std::string> columns;
  };

  LoggedTest& open_test();
  bool read_group(const Line& line);
  bool read_setting(const Line& line, LoggedTest& test);
  bool read_row(const Line& line, LoggedTest& test) const;
  Result blank_row() const;

  Log& log_;
  Launch launch_;
  Table table_;
};

}  // namespace collbench::logs
