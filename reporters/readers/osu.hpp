#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reporters/readers/line.hpp"
#include "reporters/readers/logged_test.hpp"

namespace collbench::logs {

/// Reads what the OSU micro-benchmarks print.
class OsuReader {
 public:
  explicit OsuReader(Log& log) : log_(log) {}

  /// Whether the line was theirs.
  bool read(const Line& line);

 private:
  void read_title(const Line& line);
  void read_heading(const Line& line);
  bool read_row(const Line& line, LoggedTest& test) const;

  Log& log_;
  std::optional<std::string> dtype_;
  std::vector<std::string> columns_;  // in lower case with no spaces: "avglatency(us)"
};

}  // namespace collbench::logs
