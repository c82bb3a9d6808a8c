#include "collectives/control/hub.hpp"

#include <algorithm>

#include "collectives/control/hub_address.hpp"
#include "collectives/control/network.hpp"
#include "collectives/core/version.hpp"
#include "collectives/results/finding_wording.hpp"

namespace collbench {

Hub::Hub(EventLoop& loop, Options options, Events events)
    : options_(std::move(options)),
      events_(std::move(events)),
      watchdog_(options_.world_size, options_.rank, options_.timeouts),
      members_(static_cast<std::size_t>(options_.world_size)),
      gathers_(members_.size()),
      routes_(options_.world_size, options_.ranks_per_relay, options_.timeouts.relay_delay()) {
  port_ = loop.listen(options_.loopback_only, options_.port,
                      [this](const auto& connection) { accept(connection); });
  loop.every(WatchClock::kTick, [this] { tick(); });
}

void Hub::accept(const std::shared_ptr<Connection>& connection) {
  Connection* const key = connection.get();
  peers_[key] = {connection};
  arrivals_.push_back({connection, clock_.now()});
  connection->start({[this, key](Frame& frame) { receive(peers_.at(key), frame); },
                     [this, key] {
                       if (const auto rank = peers_.at(key).rank) watchdog_.lost(*rank);
                       drop(key);
                       events_.on_departure();
                     }});
}

void Hub::drop(Connection* connection) {
  if (const auto rank = peers_.at(connection).rank) {
    members_[std::size_t(*rank)].connection = nullptr;
  }
  connection->close();
  peers_.erase(connection);
}

void Hub::drop_unknown_peers() {
  for (; !arrivals_.empty(); arrivals_.pop_front()) {
    if (clock_.now() - arrivals_.front().time <= timings::kGreeting) return;
    const auto peer = peers_.find(arrivals_.front().connection.lock().get());
    if (peer != peers_.end() && !peer->second.rank && !peer->second.awaits_exit) drop(peer->first);
  }
}

void Hub::receive(Peer& peer, Frame& frame) {
  if (peer.awaits_exit) return;
  if (!peer.rank) {
    if (frame.type != FrameType::hello) throw MalformedMessage();
    return greet(peer, from_wire<Hello>(frame.payload));
  }
  Member& member = members_[std::size_t(*peer.rank)];
  switch (frame.type) {
    case FrameType::heartbeat:
      return hear(*peer.rank, from_compact<Heartbeat>(frame.payload));
    case FrameType::contribution:
      return contribute(*peer.rank, frame.payload);
    case FrameType::relayed_contributions:
      return add_relayed(*peer.rank, frame.payload);
    case FrameType::request:
      return serve(member, from_wire<StoreRequest>(frame.payload));
    case FrameType::error:
      return watchdog_.failed(*peer.rank, from_wire<RankError>(frame.payload));
    default:
      throw MalformedMessage();
  }
}

void Hub::greet(Peer& peer, const Hello& hello) {
  const bool is_late_parent = token_for_own_ranks(hello.token) == options_.token;
  if (hello.token != options_.token && !is_late_parent) return drop(peer.connection.get());
  if (exit_message_) {
    peer.awaits_exit = true;
    return peer.connection->send(FrameType::exit_message, *exit_message_);
  }
  const std::optional<JoinError> join_error = is_late_parent ? std::nullopt : join_error_of(hello);
  if (started_ || is_late_parent) {
    peer.awaits_exit = true;
    return peer.connection->send(
        FrameType::refusal,
        join_error ? message_of(join_error->finding) : "the job has already started without it.");
  }
  peer.connection->send(FrameType::welcome, options_.host);
  if (join_error) {
    peer.awaits_exit = true;
    return watchdog_.reject(*join_error, clock_.now());
  }
  peer.rank = hello.rank;
  peer.connection->trust();
  Member& member = members_[std::size_t(hello.rank)];
  if (member.connection != nullptr) drop(member.connection);  // its own earlier attempt
  if (member.process.pid == 0) ++joined_;
  member = {peer.connection.get(), hello.process};
  watchdog_.joined(hello.rank, hello.host, clock_.now());
  if (joined_ + std::size_t(options_.absent_ranks) == members_.size()) start();
}

std::optional<JoinError> Hub::join_error_of(const Hello& hello) const {
  const auto error = [&](Reason reason, Evidence evidence) {
    evidence.insert({{"joining_rank", hello.rank}, {"joining_host", hello.host}});
    return JoinError{make_finding(reason, std::move(evidence), {hello.rank}, {hello.host}),
                     /*differs_from_leader=*/reason != Reason::rank_repeated};
  };
  if (hello.version != version()) {
    return error(Reason::release_differs, {{"value", hello.version}, {"leader_value", version()}});
  }
  if (hello.world_size != options_.world_size || hello.rank < 0 || hello.rank >= hello.world_size) {
    return error(Reason::world_size_differs,
                 {{"value", hello.world_size}, {"leader_value", options_.world_size}});
  }
  const ProcessId& holder = members_[std::size_t(hello.rank)].process;
  if (holder.pid != 0 && holder != hello.process) {
    return error(Reason::rank_repeated,
                 {{"other_host", watchdog_.ranks()[std::size_t(hello.rank)].host}});
  }
  return std::nullopt;
}

void Hub::start() {
  if (options_.rank != 0 || started_ || ended_ || watchdog_.has_join_errors()) return;
  started_ = true;
  watchdog_.start(clock_.now());

  // The standby is on another host if there is one, to outlive rank 0's. Rank 0's neighbours may
  // have come over loopback, and are then known by the address at which the others found the hub.
  const std::vector<RankState>& ranks = watchdog_.ranks();
  std::size_t standby = 0;
  std::optional<std::string> outer_address;
  for (std::size_t rank = 1; rank < members_.size(); ++rank) {
    const Connection* connection = members_[rank].connection;
    if (connection == nullptr) continue;
    if (standby == 0 ||
        (ranks[standby].host == ranks[0].host && ranks[rank].host != ranks[0].host)) {
      standby = rank;
    }
    if (!is_loopback(connection->local_address())) outer_address = connection->local_address();
  }
  for (int rank = 0; rank < options_.world_size; ++rank) {
    const Connection* connection = members_[std::size_t(rank)].connection;
    if (connection == nullptr) continue;
    const std::string seen = connection->remote_address();
    const std::string address = is_loopback(seen) ? outer_address.value_or("127.0.0.1") : seen;
    send_to(rank, FrameType::start, to_wire(Start{address, int(standby), routes_.add(rank)}));
  }
}

void Hub::hear(int rank, const Heartbeat& heartbeat) {
  const Seconds now = clock_.now();
  watchdog_.heard(rank, heartbeat.position, now);
  send_to(rank, FrameType::pulse, to_compact(gathers_.taken()));
  const std::vector<int> block = routes_.check(rank, heartbeat, gathers_, broadcasts_.sent(), now);
  if (!block.empty()) {
    events_.on_notice(fmt::format(
        "control messages through a relay are late, so ranks {} to {} now talk to rank 0 directly",
        block.front(), block.back()));
  }
  for (const int cut_off : block) {
    send_to(cut_off, FrameType::stop_relaying);
    for (const std::string& payload : broadcasts_.unconfirmed()) {
      send_to(cut_off, FrameType::broadcast, payload);
    }
  }
}

void Hub::contribute(int rank, std::string_view payload) {
  gathers_.add(std::size_t(rank), NumberedMessage::parse(payload));
  finish_gathers();
}

void Hub::add_relayed(int relay, std::string_view batch) {
  for (CompactReader reader(batch); !reader.rest().empty();) {
    const int rank = reader.next<int>();
    routes_.arrived_through(relay, rank);
    gathers_.add(std::size_t(rank), NumberedMessage::parse(reader.next<std::string_view>()));
  }
  finish_gathers();
}

void Hub::finish_gathers() {
  while (std::optional<Contributions> all = gathers_.take(joined_)) {
    events_.on_gathered(std::move(*all));
  }
}

void Hub::serve(Member& member, StoreRequest request) {
  const auto reply = [](const Member& to, std::uint64_t id, std::optional<std::string> value) {
    if (to.connection == nullptr) return;
    to.connection->send(FrameType::reply, to_wire(StoreReply{id, std::move(value)}));
  };
  if (request.value) {
    store_[request.key] = *request.value;
    while (auto waiter = store_waiters_.extract(request.key)) {
      const std::optional<StoreRequest>& wanted = waiter.mapped()->waiting_for;
      if (wanted && wanted->key == request.key) reply(*waiter.mapped(), wanted->id, request.value);
    }
    return reply(member, request.id, std::nullopt);
  }
  const std::optional<std::string> value = stored(request.key);
  if (value || !request.wait) return reply(member, request.id, value);
  store_waiters_.emplace(request.key, &member);
  member.waiting_for = std::move(request);
}

std::optional<std::string> Hub::stored(const std::string& key) const {
  const auto found = store_.find(key);
  return found == store_.end() ? std::nullopt : std::optional(found->second);
}

void Hub::tick() {
  const Seconds now = clock_.advance();
  drop_unknown_peers();
  broadcasts_.confirm(routes_.broadcasts_confirmed());
  if (ended_) return;
  if (options_.start_without_absent && now > options_.timeouts.start) start();

  const Watchdog::Actions actions = watchdog_.check(now);
  if (actions.ping_ranks) {
    for (int rank = 0; rank < options_.world_size; ++rank) send_to(rank, FrameType::ping);
  }
  if (actions.notice) events_.on_notice(*actions.notice);
  if (actions.early_end) {
    ended_ = true;
    events_.on_early_end(*actions.early_end);
  }
}

void Hub::send_to(int rank, FrameType type, std::string_view payload) {
  Connection* const connection = members_[std::size_t(rank)].connection;
  if (connection != nullptr) connection->send(type, payload);
}

void Hub::broadcast(std::string_view body) {
  const auto frame = std::make_shared<const std::string>(
      encode_frame(FrameType::broadcast, broadcasts_.add(body)));
  for (std::size_t rank = 1; rank < members_.size(); ++rank) {
    if (routes_.is_relayed(rank) || members_[rank].connection == nullptr) continue;
    members_[rank].connection->send(frame);
  }
}

void Hub::announce(ExitMessage& exit_message) {
  ended_ = true;
  for (std::size_t rank = 0; rank < members_.size(); ++rank) {
    if (watchdog_.ranks()[rank].presence == Presence::silent) {
      exit_message.frozen.push_back(members_[rank].process);
    }
  }
  exit_message_ = to_wire(exit_message);
  for (const auto& [connection, peer] : peers_) {
    if (peer.rank || peer.awaits_exit) connection->send(FrameType::exit_message, *exit_message_);
  }
}

bool Hub::all_ranks_left() const {
  return std::ranges::none_of(peers_, [&](const auto& entry) {
    const std::optional<int> rank = entry.second.rank;
    if (!rank) return entry.second.awaits_exit;
    // Rank 0 waits for the standby, so the standby does not wait for rank 0.
    return *rank != options_.rank && *rank != 0 &&
           watchdog_.ranks()[std::size_t(*rank)].presence == Presence::present;
  });
}

}  // namespace collbench
