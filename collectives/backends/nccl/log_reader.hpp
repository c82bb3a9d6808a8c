#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>

#include "collectives/backends/nccl/log_facts.hpp"
#include "collectives/backends/nccl/user_log.hpp"

namespace collbench::nccl {

/// Reads NCCL's log, which alone says what transports it uses, and passes on to the user what they
/// asked for. NCCL_DEBUG_FILE names a pipe to it.
class LogReader {
 public:
  /// Before NCCL's first call. NCCL's threads may log until the process ends, so a thread of the
  /// reader's own lasts as long. Throws EnvironmentError.
  static std::shared_ptr<LogReader> start(int rank);

  explicit LogReader(int rank);

  /// Takes every line that NCCL has written so far.
  void flush();
  /// Of all those lines.
  LogFacts facts();
  /// Empty if the user's NCCL_DEBUG_SUBSYS leaves out INIT, and so some of the connections.
  Transport transport();

 private:
  std::array<int, 2> pipe_{};
  std::mutex mutex_;  // guards what follows
  std::string unfinished_line_;
  UserLog user_log_;
  LogFacts facts_;
  bool has_init_lines_ = false;
};

}  // namespace collbench::nccl
