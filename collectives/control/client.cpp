#include "collectives/control/client.hpp"

#include <unistd.h>

#include <csignal>
#include <future>
#include <utility>

#include "collectives/control/compression.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/version.hpp"

namespace collbench {
namespace {

constexpr const char* kReportKey = "report";

ProcessId own_process() {
  std::error_code unreadable;
  return {read_small_file("/proc/sys/kernel/random/boot_id").value_or("") +
              std::filesystem::read_symlink("/proc/self/ns/pid", unreadable).string(),
          getpid()};
}

/// A stopped process would outlive the job. Woken, it reads the exit message and leaves like the
/// rest.
void wake(const std::vector<ProcessId>& frozen) {
  for (const ProcessId& process : frozen) {
    if (process.pid > 1 && process.space == own_process().space) kill(process.pid, SIGCONT);
  }
}

}  // namespace

Client::Client(const SessionOptions& options, SessionEvents events, const Progress& progress)
    : options_(options), events_(std::move(events)), progress_(progress) {}

void Client::start() {
  loop_.every(std::min(WatchClock::kTick, options_.timeouts.heartbeat_interval()),
              [this] { tick(); });
  loop_.on_stop_signal([this](int signal) {
    events_.on_signal();
    report({Reason::signal, "", signal});
  });
}

std::uint16_t Client::open_on_loop(std::function<std::uint16_t()> open) {
  const auto opening = std::make_shared<std::packaged_task<std::uint16_t()>>(std::move(open));
  std::future<std::uint16_t> bound_port = opening->get_future();
  loop_.post([opening] { (*opening)(); });
  return bound_port.get();
}

std::uint16_t Client::open_hub(const std::string& token, bool loopback_only, std::uint16_t port) {
  return open_on_loop([&, this] {
    hub_ = std::make_unique<Hub>(
        loop_,
        Hub::Options{options_.rank, options_.host, options_.world_size, token, options_.timeouts,
                     options_.start_without_absent, loopback_only, port, options_.absent_ranks,
                     options_.ranks_per_relay},
        Hub::Events{events_.on_notice, [this](auto all) { gathered.put(std::move(all)); },
                    events_.on_failure, events_.on_tick});
    return hub_->port();
  });
}

std::uint16_t Client::open_relay(const std::string& token, bool loopback_only) {
  return open_on_loop([&, this] {
    own_relay_ = std::make_unique<Relay>(loop_, token, loopback_only, [this](auto batch) {
      if (leader_.connection) leader_.connection->send(FrameType::relayed_contributions, batch);
    });
    return own_relay_->port();
  });
}

void Client::expect(std::string whom, bool leader) {
  loop_.post([this, leader, whom = std::move(whom)] {
    expected_ = whom;
    expects_leader_ = leader;
  });
}

void Client::connect_to_leader(const std::string& address, std::uint16_t port,
                               const std::string& token) {
  loop_.connect(address, port, timings::kConnect, [this, token](const auto& connection) {
    if (!connection) return welcomed.put(false);
    open(leader_, connection, token);
  });
}

void Client::connect_to_standby(int rank, const HubAddress& address) {
  loop_.connect(address.hosts.front(), address.port, timings::kGreeting,
                [this, rank, token = address.token](const auto& connection) {
                  standby_rank_ = rank;
                  if (connection) open(standby_, connection, token);
                });
}

void Client::connect_to_relay(const HubAddress& address) {
  loop_.connect(address.hosts.front(), address.port, timings::kGreeting,
                [this, token = address.token](const auto& connection) {
                  if (connection && !has_stopped_relaying_) open(relay_, connection, token);
                });
}

void Client::open(HubLink& link, const std::shared_ptr<Connection>& connection,
                  const std::string& token) {
  link = {.connection = connection, .last_heard = clock_.now()};
  connection->start(
      {[this, &link](Frame& frame) { receive(link, frame); }, [this, &link] { give_up_on(link); }});
  connection->send(FrameType::hello,
                   to_wire(Hello{token, std::string(version()), options_.rank, options_.world_size,
                                 options_.host.substr(0, 255), own_process()}));
}

void Client::give_up_on(HubLink& link) {
  std::exchange(link.connection, nullptr)->close();
  link.closed_at = clock_.now();
  if (&link == &leader_ && !link.welcomed) welcomed.put(false);
}

void Client::receive(HubLink& link, Frame& frame) {
  link.last_heard = clock_.now();
  switch (frame.type) {
    case FrameType::welcome:
      link.welcomed = true;
      link.connection->trust();
      link.host = frame.payload;
      if (&link == &leader_) welcomed.put(true);
      return;
    case FrameType::refusal:
      return events_.on_failure({{make_finding(Reason::join_refused, {{"error", frame.payload}})}});
    case FrameType::start:
      return started.put(from_wire<Start>(frame.payload));
    case FrameType::pulse:
      return contributions_.confirm(from_compact<std::uint64_t>(frame.payload));
    case FrameType::ping:
      return link.connection->send(FrameType::heartbeat, heartbeat());
    case FrameType::broadcast:
      if (own_relay_ && &link == &leader_) own_relay_->pass_on_broadcast(frame.payload);
      return receive_broadcast(frame.payload);
    case FrameType::stop_relaying:
      return stop_relaying();
    case FrameType::reply:
      return replies.put(from_wire<StoreReply>(frame.payload));
    case FrameType::exit_message:
      return events_.on_exit_message(from_wire<ExitMessage>(frame.payload));
    default:
      throw MalformedMessage();
  }
}

void Client::receive_broadcast(std::string_view payload) {
  broadcast_inbox_.add(NumberedMessage::parse(payload));
  while (std::optional<std::string> body = broadcast_inbox_.take()) {
    broadcasts.put(std::move(*body));
  }
}

void Client::stop_relaying() {
  has_stopped_relaying_ = true;
  if (own_relay_) own_relay_->disconnect_all();
  if (relay_.connection) give_up_on(relay_);
  for (const std::string& payload : contributions_.unconfirmed()) {
    if (leader_.connection) leader_.connection->send(FrameType::contribution, payload);
  }
}

std::string Client::heartbeat() const {
  return to_compact(
      Heartbeat{progress_.position(), contributions_.sent(), broadcast_inbox_.taken()});
}

void Client::contribute(std::string body) {
  loop_.post([this, body = std::move(body)] {
    const std::string& payload = contributions_.add(body);
    if (options_.rank == 0 && hub_) return hub_->contribute(0, payload);
    const HubLink& link = relay_.is_usable() ? relay_ : leader_;
    if (link.connection) link.connection->send(FrameType::contribution, payload);
  });
}

void Client::send(FrameType type, std::string payload) {
  loop_.post([this, type, payload = std::move(payload)] {
    if (leader_.connection) leader_.connection->send(type, payload);
  });
}

void Client::send_to_hubs(FrameType type, std::string_view payload) {
  for (const HubLink* link : {&leader_, &standby_}) {
    if (link->is_usable()) link->connection->send(type, payload);
  }
}

void Client::broadcast(std::string body) {
  loop_.post([this, body = std::move(body)] {
    hub_->broadcast(body);
    broadcasts.put(body);
  });
}

bool Client::send_to_standby(std::string_view report) {
  if (report.size() > kMemberLimitBytes - kKiB) return false;
  loop_.post(
      [this, request = to_wire(StoreRequest{.key = kReportKey, .value = compressed(report)})] {
        if (standby_.is_usable()) standby_.connection->send(FrameType::request, request);
      });
  return true;
}

std::string Client::leader_report() const {
  if (!hub_) return "";
  return decompressed(hub_->stored(kReportKey).value_or(""), kMemberLimitBytes).value_or("");
}

void Client::report(const RankError& error) {
  loop_.post([this, error] {
    if (!leader_.welcomed) {
      return events_.on_failure(early_end_of(error, options_.rank, options_.host));
    }
    if (!failed_at_) failed_at_ = clock_.now();
    send_to_hubs(FrameType::error, to_wire(error));
  });
}

void Client::tick() {
  const Seconds now = clock_.advance();
  if (!has_announced_) {
    if (now - last_heartbeat_ >= options_.timeouts.heartbeat_interval()) {
      last_heartbeat_ = now;
      send_to_hubs(FrameType::heartbeat, heartbeat());
    }
    if (!leader_.welcomed) watch_for_welcome(now);
  }
  events_.on_tick();
}

void Client::watch_for_welcome(Seconds now) {
  if (leader_.connection && now - leader_.last_heard > timings::kGreeting) give_up_on(leader_);
  const std::string limit = format_duration(options_.timeouts.start);
  if (now > options_.timeouts.start) {
    const Evidence evidence{{"observer_rank", options_.rank},
                            {"observer_host", options_.host},
                            {"awaited", expected_},
                            {"timeout_s", options_.timeouts.start.count()}};
    return events_.on_failure(
        {{expects_leader_ ? make_finding(Reason::leader_never_joined, evidence, {0})
                          : make_finding(Reason::start_timed_out, evidence)}});
  }
  if (options_.speaks_for_host && now - last_notice_ > options_.timeouts.notice_interval()) {
    last_notice_ = now;
    events_.on_notice(fmt::format("rank {} is waiting for {} ({:.0f} s of at most {})",
                                  options_.rank, expected_, now.count(), limit));
  }
}

ChannelState Client::state() const {
  ChannelState state{.now = clock_.now(),
                     .error_sent_at = failed_at_,
                     .has_standby = standby_.is_usable(),
                     .all_ranks_left = !hub_ || hub_->all_ranks_left()};
  if (leader_.welcomed) {
    state.leader_heard_at = leader_.last_heard;
    state.leader_closed_at = leader_.closed_at;
  }
  return state;
}

EarlyEnd Client::describe_leader_loss() const {
  std::vector<RankState> ranks(std::size_t(options_.world_size), {Presence::excluded});
  ranks[std::size_t(options_.rank)] = {Presence::present, options_.host, progress_.position()};
  ranks[0] = {leader_.closed_at ? Presence::gone : Presence::silent, leader_.host};
  if (standby_.welcomed && standby_rank_ != options_.rank) {
    const bool silent = clock_.now() - standby_.last_heard > timings::kStandbyReport;
    ranks[std::size_t(standby_rank_)] = {standby_.closed_at ? Presence::gone
                                         : silent           ? Presence::silent
                                                            : Presence::present,
                                         standby_.host, progress_.position()};
  }
  return find_culprits(ranks, {.observer = options_.rank});
}

void Client::announce(ExitMessage message) {
  has_announced_ = true;
  if (hub_) hub_->announce(message);
  wake(message.frozen);
}

void Client::close() {
  for (HubLink* link : {&leader_, &standby_, &relay_}) {
    if (link->connection) give_up_on(*link);
  }
  welcomed.close();
  started.close();
  gathered.close();
  broadcasts.close();
  replies.close();
}

}  // namespace collbench
