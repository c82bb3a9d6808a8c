#include "collectives/control/relay_routes.hpp"

#include <algorithm>

namespace collbench {

RelayRoutes::RelayRoutes(int world_size, int ranks_per_relay, Seconds longest_delay)
    : ranks_per_relay_(ranks_per_relay),
      longest_delay_(longest_delay),
      routes_(std::size_t(world_size)),
      relay_of_block_(std::size_t(world_size / ranks_per_relay) + 1) {}

int RelayRoutes::add(int rank) {
  if (rank == 0 || std::ssize(routes_) <= ranks_per_relay_) return 0;
  int& relay = relay_of_block_[std::size_t(rank / ranks_per_relay_)];
  if (relay == 0) relay = rank;
  return routes_[std::size_t(rank)].relay = relay;
}

void RelayRoutes::arrived_through(int relay, int rank) {
  if (relay == 0 || rank <= 0 || rank >= std::ssize(routes_) ||
      relay_of_block_[std::size_t(rank / ranks_per_relay_)] != relay) {
    throw MalformedMessage();
  }
  Route& route = routes_[std::size_t(rank)];
  route.is_relayed = route.relay != 0 && rank != relay;
}

std::vector<int> RelayRoutes::check(int rank, const Heartbeat& heartbeat, const Gathers& gathers,
                                    std::uint64_t broadcasts_sent, Seconds now) {
  Route& route = routes_[std::size_t(rank)];
  route.broadcasts_received = heartbeat.broadcasts_received;
  if (route.relay == 0 || now - route.checked_at < longest_delay_) return {};
  if (route.broadcasts_received >= route.broadcasts_due &&
      gathers.has_received(std::size_t(rank), route.contributions_due)) {
    route.checked_at = now;
    route.contributions_due = heartbeat.contributions_sent;
    route.broadcasts_due = broadcasts_sent;
    return {};
  }
  const int late_relay = route.relay;
  std::vector<int> block;
  for (std::size_t other = 0; other < routes_.size(); ++other) {
    if (routes_[other].relay != late_relay) continue;
    routes_[other] = {};
    block.push_back(int(other));
  }
  return block;
}

std::uint64_t RelayRoutes::broadcasts_confirmed() const {
  std::uint64_t least = UINT64_MAX;
  for (const Route& route : routes_) {
    if (route.relay != 0) least = std::min(least, route.broadcasts_received);
  }
  return least;
}

}  // namespace collbench
