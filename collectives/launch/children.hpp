#pragma once

#include <unistd.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace collbench {

/// This program and its arguments. The path that it was called by is kept, as its name can matter.
std::vector<std::string> own_command();

/// Processes that this one starts, and that do not outlive it.
class Children {
 public:
  struct Exit {
    std::optional<int> code;
    int signal = 0;       // when there is no code
    bool forced = false;  // it was sent SIGTERM because it did not end in time
  };

  Children();
  ~Children();

  /// In a process group of its own, so that a stop signal reaches it only through `wait`.
  /// `variables` are NAME=VALUE. Throws EnvironmentError.
  void start(const std::vector<std::string>& command, const std::vector<std::string>& variables);

  void signal_all(int signal) const;

  /// Waits for them all, and hands SIGINT and SIGTERM to `forward`, and SIGSTOP and SIGCONT around
  /// a Ctrl-Z. Once one has ended, or `should_have_ended` says so, those that stay too long are
  /// ended.
  std::vector<Exit> wait(const std::function<void(int)>& forward,
                         const std::function<bool()>& should_have_ended);

  /// The last SIGINT or SIGTERM that `wait` has finished forwarding, or 0.
  int stop_signal() const { return stop_signal_; }

 private:
  void reap(std::vector<Exit>& exits, bool forced);

  std::vector<pid_t> running_;  // 0 once it has ended
  int stop_signal_ = 0;
};

}  // namespace collbench
