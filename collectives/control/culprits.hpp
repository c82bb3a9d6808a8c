#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/control/messages.hpp"
#include "collectives/core/units.hpp"

namespace collbench {

enum class Presence : std::uint8_t {
  absent,  // has not joined
  present,
  silent,    // did not answer a ping
  gone,      // its connection closed
  excluded,  // the job goes on without it, or this hub does not watch it
};

/// What a hub knows of one rank; its index is the rank.
struct RankState {
  Presence presence = Presence::absent;
  std::string host;
  Position position;
  std::optional<RankError> error;
};

/// Why a job ends early.
struct EarlyEnd {
  std::vector<Finding> findings;
  int signal = 0;  // when a signal is the only cause
};

struct WatchState {
  int observer = 0;                    // the rank that holds the hub
  std::optional<Seconds> stalled_for;  // no rank has made progress for the time-out
  std::optional<Seconds> joining_for;  // the start time-out has passed
};

/// Names every rank that never joined, died, stopped answering, failed or is behind.
EarlyEnd find_culprits(std::span<const RankState> ranks, const WatchState& watch);

/// "for rank 2 (node3) in all_reduce/...": whom a job that makes no progress is waiting for.
std::string describe_wait(std::span<const RankState> ranks);

/// The finding of one rank's own error, for when no hub can be told.
EarlyEnd early_end_of(const RankError& error, int rank, const std::string& host);

}  // namespace collbench
