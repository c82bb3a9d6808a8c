#pragma once

#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "collectives/control/session.hpp"
#include "collectives/core/mailbox.hpp"
#include "collectives/job/shutdown.hpp"

namespace collbench {

/// The work of the steps. The first three may block: each runs on a thread of its own.
struct ShutdownActions {
  /// These two return the exit code. `leader_report` is the standby rank's copy, or empty.
  std::function<int(const EarlyEnd&, const std::string& leader_report)> write_report;
  std::function<std::optional<int>()> print_report;
  std::function<void(int exit_code)> stop_backend;
  /// Ends the process, unless the end is orderly.
  std::function<void(int exit_code)> exit;
};

/// Owns a rank's Session, feeds its events to a Shutdown, and starts the steps that this decides.
class ShutdownDriver {
 public:
  /// `notice` must not block.
  ShutdownDriver(const SessionOptions& options, bool launcher_drops_output, ShutdownActions actions,
                 std::function<void(const std::string&)> notice);
  ShutdownDriver(const ShutdownDriver&) = delete;
  ShutdownDriver& operator=(const ShutdownDriver&) = delete;
  ~ShutdownDriver();

  Session& session() { return session_; }

  // The ways in which the rank's own thread ends its part. Each waits for the end of the job, and
  // returns its exit code if the process is still there.

  /// The orderly end. Rank 0's code counts.
  int finish(int exit_code);
  /// Lets the watchdog decide, as the cause may lie on another rank.
  int report_error(const RankError& error);
  /// For a failure that needs no further analysis. Only rank 0 reports it.
  int fail(const EarlyEnd& end, int exit_code);

 private:
  void on_failure(const EarlyEnd& end);
  void advance();
  void begin(Shutdown::Step step);
  void run_in_background(Shutdown::Step step, std::function<std::optional<int>()> work);

  ShutdownActions actions_;
  Mailbox<int> exit_code_;

  // On the control channel's thread.
  Shutdown shutdown_;
  std::optional<EarlyEnd> failure_;
  std::vector<std::thread> threads_;

  Session session_;
};

}  // namespace collbench
