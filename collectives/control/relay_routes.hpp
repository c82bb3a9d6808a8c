#pragma once

#include <cstdint>
#include <vector>

#include "collectives/control/delivery.hpp"
#include "collectives/control/messages.hpp"
#include "collectives/core/units.hpp"

namespace collbench {

/// With 16,384 ranks, rank 0 and each relay then have about equally many to talk to.
inline constexpr int kRanksPerRelay = 128;

/// Rank 0's record of which ranks it reaches through a relay. It does no I/O.
///
/// The ranks form blocks of equal size, and the first to be added to a block, apart from rank 0, is
/// its relay. A job of one block has no relay.
class RelayRoutes {
 public:
  /// A relay is late when a message has taken longer than `longest_delay`.
  RelayRoutes(int world_size, int ranks_per_relay, Seconds longest_delay);

  /// Returns the rank's relay, which may be the rank itself, or 0 if it has none.
  int add(int rank);

  /// Notes that the relay reaches this rank. Throws MalformedMessage if it is not the rank's relay.
  void arrived_through(int relay, int rank);
  bool is_relayed(std::size_t rank) const { return routes_[rank].is_relayed; }

  /// Checks that what was on its way at an earlier heartbeat has arrived by this one. If not, the
  /// rank's whole block stops using its relay, and the result lists that block's ranks.
  std::vector<int> check(int rank, const Heartbeat& heartbeat, const Gathers& gathers,
                         std::uint64_t broadcasts_sent, Seconds now);

  /// How many broadcasts have reached every rank that may still depend on a relay.
  std::uint64_t broadcasts_confirmed() const;

 private:
  struct Route {
    int relay = 0;            // 0 when it has none, or no longer
    bool is_relayed = false;  // it gets its broadcasts from the relay alone
    std::uint64_t broadcasts_received = 0;
    // What had been sent at `checked_at`.
    Seconds checked_at{0};
    std::uint64_t contributions_due = 0;
    std::uint64_t broadcasts_due = 0;
  };

  int ranks_per_relay_;
  Seconds longest_delay_;
  std::vector<Route> routes_;
  std::vector<int> relay_of_block_;
};

}  // namespace collbench
