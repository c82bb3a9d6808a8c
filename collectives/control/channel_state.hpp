#pragma once

#include <optional>

#include "collectives/core/units.hpp"

namespace collbench {

/// What one rank knows of the control channel. Times are by its WatchClock.
struct ChannelState {
  Seconds now{0};
  std::optional<Seconds> leader_heard_at;  // empty until rank 0 has accepted this rank
  std::optional<Seconds> leader_closed_at;
  std::optional<Seconds> error_sent_at;  // of this rank's own error
  bool has_standby = false;
  bool all_ranks_left = true;  // this rank's hub, if it has one
};

}  // namespace collbench
