#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "collectives/control/event_loop.hpp"
#include "collectives/control/watch_clock.hpp"

namespace collbench {

/// In a large job, passes rank 0's broadcasts on to a block of ranks, and sends their contributions
/// to rank 0 in one message. That saves rank 0 two system calls for each rank and exchange.
///
/// Heartbeats and errors never pass through a relay, and rank 0 stops using one that is late (see
/// RelayRoutes). After construction it is used on the loop's thread alone.
class Relay {
 public:
  /// `send_to_leader` gets the payload of a `relayed_contributions` frame: pairs of a rank and its
  /// contribution, in the compact encoding. Throws std::system_error when it cannot listen.
  Relay(EventLoop& loop, std::string token, bool loopback_only,
        std::function<void(std::string_view)> send_to_leader);

  std::uint16_t port() const { return port_; }

  void pass_on_broadcast(std::string_view payload);
  void disconnect_all();

 private:
  struct Peer {
    std::shared_ptr<Connection> connection;
    Seconds arrived{0};
    std::optional<int> rank;
    std::uint64_t contributions = 0;
  };

  void accept(const std::shared_ptr<Connection>& connection);
  void receive(Peer& peer, const Frame& frame);
  void add_contribution(Peer& peer, const std::string& payload);
  void flush();
  void tick();

  std::string token_;
  std::function<void(std::string_view)> send_to_leader_;
  WatchClock clock_;
  std::unordered_map<Connection*, Peer> peers_;
  std::string batch_;
  std::uint16_t port_ = 0;
};

}  // namespace collbench
