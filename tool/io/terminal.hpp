#pragma once

#include <atomic>
#include <span>
#include <string_view>

#include "collectives/results/finding.hpp"

namespace collbench {

/// Writes to standard output at once. Throws EnvironmentError, unless the reader merely left.
void print(std::string_view text);
/// Writes "collbench: MESSAGE" to standard error.
void tell(std::string_view message);
/// Tells the first few findings that are errors, with their advice.
void tell_errors(std::span<const Finding> findings);

/// What is going on, as one line of standard error that is rewritten. Only a terminal gets it.
class ActivityLine {
 public:
  void show(std::string_view activity);
  void clear();

 private:
  std::atomic<bool> shown_ = false;
};

}  // namespace collbench
