#pragma once

#include <unistd.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/units.hpp"

namespace collbench {

/// A child that may hang for ever inside a driver, where no signal ends it. So nothing here waits
/// past a deadline, and it holds none of this process's standard streams, whose readers would wait
/// for it. The caller must have no other thread.
class Subprocess {
 public:
  /// Hands a message to the parent, and returns when the parent asks for the next.
  using Reply = std::function<void(const std::string&)>;

  // Both throw EnvironmentError.
  explicit Subprocess(const std::function<void(const Reply&)>& work);
  /// A program, whose standard output is its one message. `variables` are NAME=VALUE.
  Subprocess(const std::vector<std::string>& command, const std::vector<std::string>& variables);

  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  /// Empty when the deadline comes first. A child that has died gives what it had written.
  std::optional<std::string> next_message(Deadline deadline);

  /// The last line of its standard error.
  std::string last_error() const;

 private:
  /// Returns in both processes; true in the child.
  bool start();

  int messages_ = -1;  // both are files in memory
  int errors_ = -1;
  std::size_t taken_bytes_ = 0;
  pid_t id_ = 0;  // 0 once it has ended
  bool is_paused_ = false;
};

}  // namespace collbench
