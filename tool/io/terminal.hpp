#pragma once

#include <string_view>

#include "collectives/results/report.hpp"
#include "reporters/writers/plain_text.hpp"

namespace collbench {

/// Writes to standard output at once. Throws EnvironmentError, unless the reader merely left.
void print(std::string_view text);
/// Writes to standard error, as it is.
void print_error(const std::string& text);
/// Writes "collbench: MESSAGE" to standard error.
void tell(std::string_view message);
/// Tells the first few errors, with their advice. Those with one cause are told as one.
void tell_errors(const Report& report);

/// Which of the standard streams a person is watching. A launcher may give its ranks a
/// pseudo-terminal while its own output goes to a file, so under a launcher neither counts.
class Terminal {
 public:
  Terminal();

  bool shows_output() const;
  /// Whether standard error takes the codes that rewrite a line.
  bool rewrites_lines() const;
  /// Of standard output. NO_COLOR and TERM=dumb turn it off.
  Colour colour() const;

 private:
  bool is_behind_launcher_;
  bool is_dumb_;
};

}  // namespace collbench
