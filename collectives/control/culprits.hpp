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
  silent,   // did not answer the roll call
  gone,     // its connection closed
  excused,  // the job goes on without it, or it is not this hub's to judge
};

/// What a hub knows of one rank; its index is the rank.
struct RankState {
  Presence presence = Presence::absent;
  std::string host;
  Position position;
  std::optional<Trouble> trouble;
};

/// Why a job ends before its time.
struct Ending {
  std::vector<Finding> findings;
  int signal = 0;  // when a signal is the only cause
};

struct Circumstances {
  int judge = 0;                       // the rank that holds the hub
  std::optional<Seconds> stalled_for;  // no rank has made progress for the time-out
  std::optional<Seconds> joining_for;  // the start time-out has passed
};

/// Names every rank that never joined, died, stopped answering, failed or is behind.
Ending find_culprits(std::span<const RankState> ranks, const Circumstances& circumstances);

/// "for rank 2 (node3) in all_reduce/...": whom a job that makes no progress is waiting for.
std::string describe_wait(std::span<const RankState> ranks);

/// The finding of one rank's own trouble, for when no hub can be told.
Ending ending_of(const Trouble& trouble, int rank, const std::string& host);

}  // namespace collbench
