#include "collectives/control/relay.hpp"

#include <algorithm>
#include <utility>

#include "collectives/control/delivery.hpp"
#include "collectives/control/messages.hpp"
#include "collectives/control/timings.hpp"

namespace collbench {

Relay::Relay(EventLoop& loop, std::string token, bool loopback_only,
             std::function<void(std::string_view)> send_to_leader)
    : token_(std::move(token)), send_to_leader_(std::move(send_to_leader)) {
  port_ = loop.listen(loopback_only, 0, [this](const auto& connection) { accept(connection); });
  loop.every(WatchClock::kTick, [this] { tick(); });
}

void Relay::accept(const std::shared_ptr<Connection>& connection) {
  Connection* const key = connection.get();
  peers_[key] = {connection, clock_.now()};
  connection->start({[this, key](Frame& frame) { receive(peers_.at(key), frame); },
                     [this, key] { peers_.erase(key); }});
}

void Relay::receive(Peer& peer, const Frame& frame) {
  if (frame.type != (peer.rank ? FrameType::contribution : FrameType::hello)) {
    throw MalformedMessage();
  }
  if (peer.rank) return add_contribution(peer, frame.payload);
  const auto hello = from_wire<Hello>(frame.payload);
  if (hello.token != token_) throw MalformedMessage();
  peer.rank = hello.rank;
  peer.connection->trust();
  peer.connection->send(FrameType::welcome);
}

void Relay::add_contribution(Peer& peer, const std::string& payload) {
  constexpr std::size_t kLargestBatchBytes = kMiB;
  peer.contributions = NumberedMessage::parse(payload).number + 1;
  if (batch_.size() + payload.size() > kLargestBatchBytes) flush();
  batch_ += to_compact(peer.rank.value_or(0), payload);
  const auto is_awaited = [&](const auto& other) {
    return other.second.rank && other.second.contributions < peer.contributions;
  };
  if (std::ranges::none_of(peers_, is_awaited)) flush();
}

void Relay::flush() {
  if (!batch_.empty()) send_to_leader_(batch_);
  batch_.clear();
}

void Relay::pass_on_broadcast(std::string_view payload) {
  const auto frame =
      std::make_shared<const std::string>(encode_frame(FrameType::broadcast, payload));
  for (const auto& [connection, peer] : peers_) {
    if (peer.rank) connection->send(frame);
  }
}

void Relay::disconnect_all() {
  for (const auto& [connection, peer] : peers_) connection->close();
  peers_.clear();
}

void Relay::tick() {
  flush();  // so that a rank that is late does not make the others look late too
  const Seconds now = clock_.advance();
  std::erase_if(peers_, [&](const auto& entry) {
    const bool is_unknown = !entry.second.rank && now - entry.second.arrived > timings::kGreeting;
    if (is_unknown) entry.first->close();
    return is_unknown;
  });
}

}  // namespace collbench
