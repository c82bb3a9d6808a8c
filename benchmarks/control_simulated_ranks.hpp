#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <thread>
#include <vector>

#include "collectives/control/delivery.hpp"
#include "collectives/control/event_loop.hpp"
#include "collectives/control/messages.hpp"
#include "collectives/core/mailbox.hpp"
#include "collectives/core/version.hpp"

namespace collbench {

/// Stands in for all ranks but 0, each with its own TCP connection to rank 0. Rank 0 gets the same
/// frames as from real ranks and relays. It ends the process when a connection ends.
class SimulatedRanks {
 public:
  static constexpr int kRanksPerHost = 8;

  SimulatedRanks(int world_size, std::uint16_t port, std::string token)
      : world_size_(world_size), port_(port), token_(std::move(token)) {
    constexpr int kJoiningAtOnce = 256;  // fewer than the queue of a listening socket holds
    loop_.post([this] {
      for (int i = 0; i < kJoiningAtOnce; ++i) connect_next();
    });
    answers_.take();
    loop_.post([this] {  // There is no standby rank, as it costs rank 0 nothing during a case.
      ranks_[1].connection->send(FrameType::request,
                                 to_wire(StoreRequest{.key = "standby", .value = ""}));
    });
  }
  ~SimulatedRanks() { loop_.stop(); }

  /// Contributes `value_of(rank)` for each rank, and returns the broadcast that follows.
  template <class Answer, class ValueOf>
  Answer exchange(const ValueOf& value_of) {
    loop_.post([&] { contribute([&](int rank) { return to_compact(value_of(rank)); }); });
    return from_compact<Answer>(answers_.take());
  }

  /// One from each rank, spread evenly over a second as real ranks send them.
  void send_heartbeats(const Position& position) {
    constexpr int kBursts = 1000;
    const Clock::time_point start = Clock::now();
    for (int burst = 0; burst < kBursts; ++burst) {
      std::this_thread::sleep_until(start + std::chrono::milliseconds(burst));
      loop_.post([=, this] {
        const std::string heartbeat = to_compact(Heartbeat{position, exchanges_, exchanges_});
        for (int rank = 1 + burst; rank < world_size_; rank += kBursts) {
          ranks_[std::size_t(rank)].connection->send(FrameType::heartbeat, heartbeat);
        }
      });
    }
  }

 private:
  struct Rank {
    std::shared_ptr<Connection> connection;
    int relay = 0;
  };

  void connect_next() {
    if (next_to_join_ == world_size_) return;
    loop_.connect("127.0.0.1", port_, Seconds(60),
                  [this, rank = next_to_join_++](const auto& link) { join(rank, link); });
  }

  void join(int rank, const std::shared_ptr<Connection>& connection) {
    if (!connection) _exit(1);
    ranks_[std::size_t(rank)].connection = connection;
    connection->start({[this, rank](Frame& frame) { receive(rank, frame); }, [] { _exit(0); }});
    const std::string host = fmt::format("node{}", rank / kRanksPerHost);
    connection->send(
        FrameType::hello,
        to_wire(Hello{token_, std::string(version()), rank, world_size_, host, {"", rank}}));
  }

  void receive(int rank, const Frame& frame) {
    if (frame.type == FrameType::welcome) connect_next();
    if (frame.type == FrameType::stop_relaying) _exit(1);
    if (frame.type == FrameType::start) {
      ranks_[std::size_t(rank)].relay = from_wire<Start>(frame.payload).relay;
      if (--awaited_ == 0) answers_.put("");
    }
    if (frame.type == FrameType::broadcast && --awaited_ == 0) {
      answers_.put(std::string(NumberedMessage::parse(frame.payload).body));
    }
  }

  void contribute(const std::function<std::string(int)>& body_of) {
    std::map<int, std::string> batches;
    for (int rank = 1; rank < world_size_; ++rank) {
      const auto& [connection, relay] = ranks_[std::size_t(rank)];
      const std::string payload = NumberedMessage{exchanges_, body_of(rank)}.payload();
      if (relay != 0) {
        batches[relay] += to_compact(rank, payload);
      } else {
        connection->send(FrameType::contribution, payload);
      }
      if (relay == 0 || relay == rank) ++awaited_;
    }
    for (const auto& [relay, batch] : batches) {
      ranks_[std::size_t(relay)].connection->send(FrameType::relayed_contributions, batch);
    }
    ++exchanges_;
  }

  int world_size_;
  std::uint16_t port_;
  std::string token_;
  EventLoop loop_;
  std::vector<Rank> ranks_{std::size_t(world_size_)};
  int next_to_join_ = 1;
  int awaited_ = world_size_ - 1;  // ranks that have still to get the start, or a broadcast
  std::uint64_t exchanges_ = 0;
  Mailbox<std::string> answers_;
};

}  // namespace collbench
