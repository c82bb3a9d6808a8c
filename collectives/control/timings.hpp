#pragma once

#include <algorithm>

#include "collectives/core/units.hpp"

namespace collbench {

/// The two limits that users set.
struct Timeouts {
  Seconds progress = std::chrono::minutes(2);
  Seconds start = std::chrono::minutes(10);

  Seconds heartbeat_interval() const { return std::min(progress / 8, Seconds(1)); }
  /// The longest that a message may take through a relay. With the heartbeats before and after it,
  /// a failed relay is replaced well within the progress timeout.
  Seconds relay_delay() const { return std::min(progress / 5, Seconds(2)); }
  Seconds notice_interval() const { return std::min(progress / 2, Seconds(5)); }
};

/// Every other wait in the start and the end of a job. They are together because they depend on
/// each other.
namespace timings {

// Joining.

/// For a TCP connection to one of rank 0's addresses.
inline constexpr Seconds kConnect{2};
/// For the name of a host that is known to exist, as a busy name server may drop a query.
inline constexpr Seconds kResolve{2};
/// For the first message on a new connection, in either direction.
inline constexpr Seconds kGreeting{10};
/// For more ranks to join a job that cannot start, so that they are told why.
inline constexpr Seconds kLateJoin{3};
/// For the other ranks, when this one has only bad input to report.
inline constexpr Seconds kJoinWithBadInput{10};

// Deciding which rank reports a failure.

/// For ranks to answer a ping.
inline constexpr Seconds kPing{1};
/// How much longer the standby rank waits than rank 0, so that rank 0 reports first if it can.
inline constexpr Seconds kStandbyDelay{1.2};
/// For the standby rank's exit message, once rank 0 is lost.
inline constexpr Seconds kStandbyReport = kStandbyDelay + kPing + Seconds(0.5);
/// For rank 0 to print an error that every rank has, as launchers end all ranks when one exits.
inline constexpr Seconds kLeaderReport{1};

// The steps of Shutdown.

/// For the output files, whose file system may hang.
inline constexpr Seconds kWriteReport{60};
/// For the reader of standard output, which may be a paused pager.
inline constexpr Seconds kPrintReport{10};
inline constexpr Seconds kPrintReportAfterSignal{1.5};
/// For the other ranks to read the exit message. Closing a socket can discard what is unread.
inline constexpr Seconds kDisconnect{0.5};
inline constexpr Seconds kStopBackend{2};
/// For Hydra to pass on the ranks' output, which it drops when it ends a job.
inline constexpr Seconds kLauncherFlush{0.3};

// The process that started the ranks.

/// Hydra kills all ranks when it sees one die, so a death is hidden until the others have reported
/// it.
inline constexpr Seconds kHideDeath = kStandbyReport + kLauncherFlush;
/// From the first rank's exit until the others get SIGTERM, and until they get SIGKILL.
inline constexpr Seconds kTerminateRanks{5};
inline constexpr Seconds kKillRanks{30};
static_assert(kTerminateRanks > kHideDeath);

}  // namespace timings

}  // namespace collbench
