#pragma once

#include <functional>
#include <string_view>
#include <thread>

namespace collbench {

/// A pipe whose text this process prints. mpirun says nothing when it cannot write the ranks'
/// output, so with this in between a full disk is still an error.
class Relay {
 public:
  using Write = std::function<void(std::string_view)>;

  /// Pipes and terminals never fill up for good, and are better left to the launcher.
  static bool is_needed();

  /// Throws EnvironmentError.
  Relay(Write print, Write tell);
  ~Relay() { finish(); }

  /// The descriptor to write to.
  int inlet() const { return inlet_; }

  /// Waits until every writer has ended. Returns the exit code that a failed write calls for, or 0.
  int finish();

 private:
  void copy_from(int outlet);

  Write print_;
  Write tell_;
  int inlet_ = -1;
  int exit_code_ = 0;
  std::thread copier_;
};

}  // namespace collbench
