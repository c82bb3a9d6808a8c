#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "reporters/readers/line.hpp"
#include "reporters/readers/logged_test.hpp"
#include "reporters/readers/nccl_tests_table.hpp"

namespace collbench::logs {

/// Reads what nccl-tests and rccl-tests print. Any part of it may be missing.
class NcclTestsReader {
 public:
  explicit NcclTestsReader(Log& log) : log_(log) {}

  /// Whether the line was theirs.
  bool read(const Line& line);
  void finish();

 private:
  /// The parts of a test's output, in their order.
  enum class Part : std::uint8_t { version, name, parameters, devices, heading, rows, footer };

  LoggedTest& enter(Part part);
  bool read_opening(const Line& line);
  bool read_device(const Line& line);
  bool read_table(const Line& line);
  bool read_footer(const Line& line);
  bool read_failure(const Line& line);
  void read_aside(const Line& line);
  void explain_second_footer(const Line& line);

  Log& log_;
  Part first_part_ = Part::version;
  Part part_ = Part::version;
  TableReader table_;
  bool only_in_place_ = false;
  std::optional<std::string> announced_;  // by a command line, for the next test
};

}  // namespace collbench::logs
