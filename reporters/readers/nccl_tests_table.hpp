#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>

#include "reporters/readers/line.hpp"
#include "reporters/readers/logged_test.hpp"
#include "reporters/readers/nccl_tests_rows.hpp"

namespace collbench::logs {

/// Reads the rows of one nccl-tests table. A row is printed in three pieces, so other output may
/// land inside it and carry its rest to a later line.
class TableReader {
 public:
  static bool is_heading(const Line& line);
  /// Whether the line has a size, a count and a type.
  static bool starts_row(const Line& line);

  /// rccl-tests can print a lone placement, which the line above the heading names.
  void read_heading(const Line& line, bool only_in_place);
  void add_host(std::string_view host);

  void start_row(const Line& line, LoggedTest& test);
  /// Whether the line was the rest of a row.
  bool continue_row(const Line& line, LoggedTest& test);
  /// Gives up waiting for the rest of a row.
  void abandon_row(LoggedTest& test);

 private:
  /// Where each figure is among those of one placement. The defaults are for a table with no
  /// heading.
  struct Places {
    std::optional<std::size_t> time = 0, algbw = 1, busbw = 2, check = 3;
    std::optional<std::size_t> width;

    std::size_t needed() const { return 1 + std::max({time, algbw, busbw, check}).value_or(0); }
  };

  RowHalf half_of(Words fields, const LoggedTest& test) const;
  bool gives_largest_error(Words fields) const;
  void take_figures(Words words, LoggedTest& test);
  std::string_view unglued(std::string_view word) const;

  std::optional<bool> has_root_;
  std::size_t halves_ = 2;
  Places places_;
  bool only_in_place_ = false;
  bool largest_error_ = false;  // old releases print that, not a count of wrong elements
  std::set<std::string, std::less<>> hosts_;

  std::optional<Result> row_;
  std::size_t halves_read_ = 0;
};

}  // namespace collbench::logs
