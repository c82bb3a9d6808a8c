#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <unordered_map>

#include "collectives/control/event_loop.hpp"
#include "collectives/control/relay_routes.hpp"
#include "collectives/control/watch_clock.hpp"
#include "collectives/control/watchdog.hpp"

namespace collbench {

/// The server that every rank connects to: it admits the job's ranks, gathers and broadcasts,
/// keeps the store and runs the watchdog. After construction it is used on the loop's thread alone.
class Hub {
 public:
  struct Options {
    int rank = 0;  // its own: 0, or the standby
    std::string host;
    int world_size = 1;
    std::string token;
    Timeouts timeouts;
    bool start_without_absent = false;
    bool loopback_only = true;
    std::uint16_t port = 0;
    int absent_ranks = 0;  // that are known not to come
    int ranks_per_relay = kRanksPerRelay;
  };

  struct Events {
    std::function<void(const std::string&)> on_notice;
    std::function<void(Contributions)> on_gathered;
    std::function<void(const EarlyEnd&)> on_early_end;  // at most once
    std::function<void()> on_departure;                 // of a rank
  };

  /// Throws std::system_error when it cannot listen.
  Hub(EventLoop& loop, Options options, Events events);

  std::uint16_t port() const { return port_; }

  std::optional<std::string> stored(const std::string& key) const;
  /// Takes the payload of a `contribution` frame.
  void contribute(int rank, std::string_view payload);
  /// Sends to every rank but rank 0, whose hub this is.
  void broadcast(std::string_view body);
  /// Tells every rank, and whoever still comes, how the job ended, and adds the frozen ranks.
  void announce(ExitMessage& exit_message);
  /// Whether every other rank that can still hear has closed its connection.
  bool all_ranks_left() const;

 private:
  struct Peer {
    std::shared_ptr<Connection> connection;
    std::optional<int> rank;
    bool awaits_exit = false;  // of this job, but not admitted
  };

  struct Arrival {
    std::weak_ptr<Connection> connection;
    Seconds time{0};
  };

  struct Member {
    Connection* connection = nullptr;
    ProcessId process;
    std::optional<StoreRequest> waiting_for;
  };

  void accept(const std::shared_ptr<Connection>& connection);
  void drop(Connection* connection);
  void drop_unknown_peers();
  void receive(Peer& peer, Frame& frame);
  void greet(Peer& peer, const Hello& hello);
  std::optional<JoinError> join_error_of(const Hello& hello) const;
  void start();
  void hear(int rank, const Heartbeat& heartbeat);
  void add_relayed(int relay, std::string_view batch);
  void finish_gathers();
  void serve(Member& member, StoreRequest request);
  void tick();
  void send_to(int rank, FrameType type, std::string_view payload = {});

  Options options_;
  Events events_;
  WatchClock clock_;
  Watchdog watchdog_;
  std::unordered_map<Connection*, Peer> peers_;
  std::deque<Arrival> arrivals_;  // the recent ones, so that a tick need not look at every peer
  std::vector<Member> members_;
  std::size_t joined_ = 0;
  Gathers gathers_;
  Outbox broadcasts_;
  RelayRoutes routes_;
  std::map<std::string, std::string> store_;
  std::multimap<std::string, Member*> store_waiters_;
  bool started_ = false;
  bool ended_ = false;
  std::optional<std::string> exit_message_;
  std::uint16_t port_ = 0;
};

}  // namespace collbench
