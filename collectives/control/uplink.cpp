#include "collectives/control/uplink.hpp"

#include <unistd.h>

#include <csignal>
#include <future>
#include <utility>

#include "collectives/core/files.hpp"
#include "collectives/core/version.hpp"

namespace collbench {
namespace {

constexpr Seconds kConnectPatience{2};
constexpr Seconds kWelcomePatience{10};
/// Long enough for the deputy's own wait and roll call.
constexpr Seconds kDeputyVerdictPatience = kDeputyPatience + kRollCallPatience + Seconds(0.5);
constexpr Seconds kFarewellPatience{0.5};
/// For a report that cannot be written because its file system hangs.
constexpr Seconds kConclusionPatience{60};

ProcessId own_process() {
  std::error_code unreadable;
  return {read_small_file("/proc/sys/kernel/random/boot_id").value_or("") +
              std::filesystem::read_symlink("/proc/self/ns/pid", unreadable).string(),
          getpid()};
}

/// A stopped process would outlive the job. Woken, it reads the verdict and leaves like the rest.
void wake(const std::vector<ProcessId>& frozen) {
  for (const ProcessId& process : frozen) {
    if (process.pid > 1 && process.space == own_process().space) kill(process.pid, SIGCONT);
  }
}

}  // namespace

Uplink::Uplink(const SessionOptions& options, SessionEvents events, const Progress& progress)
    : options_(options), events_(std::move(events)), progress_(progress) {
  loop_.every(std::min(WatchClock::kTick, options.timeouts.heartbeat_interval()),
              [this] { tick(); });
  loop_.on_stop_signal([this](int signal) { report({FindingKind::interrupted, "", signal}); });
}

Uplink::~Uplink() {
  loop_.stop();
  if (concluder_.joinable()) concluder_.join();
}

std::uint16_t Uplink::open_hub(const std::string& token, bool loopback_only, std::uint16_t port) {
  const auto opening = std::make_shared<std::packaged_task<std::uint16_t()>>([&, this] {
    hub_ = std::make_unique<Hub>(
        loop_,
        Hub::Options{options_.rank, options_.host, options_.world_size, token, options_.timeouts,
                     options_.start_without_absent, loopback_only, port},
        Hub::Events{events_.notice, [this](auto all) { gathered.put(std::move(all)); },
                    [this](const Ending& ending) { begin_conclusion(ending); },
                    [this] { depart_when_all_are_told(); }});
    return hub_->port();
  });
  std::future<std::uint16_t> bound_port = opening->get_future();
  loop_.post([opening] { (*opening)(); });
  return bound_port.get();
}

void Uplink::expect(std::string whom, bool leader) {
  loop_.post([this, leader, whom = std::move(whom)] {
    expected_ = whom;
    expects_leader_ = leader;
  });
}

void Uplink::dial_leader(const std::string& address, std::uint16_t port, const std::string& token) {
  loop_.connect(address, port, kConnectPatience, [this, token](const auto& connection) {
    if (!connection) return welcomed.put(false);
    open(leader_, connection, token);
  });
}

void Uplink::dial_deputy(int rank, const HubAddress& address) {
  loop_.connect(address.hosts.front(), address.port, kWelcomePatience,
                [this, rank, token = address.token](const auto& connection) {
                  deputy_rank_ = rank;
                  if (connection) open(deputy_, connection, token);
                });
}

void Uplink::open(Line& line, const std::shared_ptr<Connection>& connection,
                  const std::string& token) {
  line = {.connection = connection, .last_heard = clock_.now()};
  connection->start(
      {[this, &line](Frame& frame) { receive(line, frame); }, [this, &line] { give_up_on(line); }});
  connection->send(FrameType::hello,
                   to_wire(Hello{token, std::string(version()), options_.rank, options_.world_size,
                                 options_.host.substr(0, 255), own_process()}));
}

void Uplink::give_up_on(Line& line) {
  std::exchange(line.connection, nullptr)->close();
  line.closed_at = clock_.now();
  if (&line == &leader_ && !line.welcomed) welcomed.put(false);
}

void Uplink::receive(Line& line, Frame& frame) {
  line.last_heard = clock_.now();
  switch (frame.type) {
    case FrameType::welcome:
      line.welcomed = true;
      line.connection->trust();
      line.host = frame.payload;
      if (&line == &leader_) welcomed.put(true);
      return;
    case FrameType::refusal:
      return begin_conclusion({{{.kind = FindingKind::launcher_mismatch,
                                 .message = "a running job turned this rank away: " + frame.payload,
                                 .advice = "Give each job its own port or COLLBENCH_JOB_ID, and "
                                           "each process its own rank."}}});
    case FrameType::start:
      return started.put(from_wire<Start>(frame.payload));
    case FrameType::pulse:
      return;
    case FrameType::roll_call:
      return line.connection->send(FrameType::heartbeat, to_wire(progress_.position()));
    case FrameType::broadcast:
      return broadcasts.put(std::move(frame.payload));
    case FrameType::reply:
      return replies.put(from_wire<StoreReply>(frame.payload));
    case FrameType::verdict:
      return accept(from_wire<Verdict>(frame.payload));
    default:
      throw MalformedMessage();
  }
}

void Uplink::send(FrameType type, std::string payload) {
  loop_.post([this, type, payload = std::move(payload)] {
    if (leader_.connection) leader_.connection->send(type, payload);
  });
}

void Uplink::send_to_hubs(FrameType type, std::string_view payload) {
  for (const Line* line : {&leader_, &deputy_}) {
    if (line->connection && line->welcomed) line->connection->send(type, payload);
  }
}

void Uplink::broadcast(std::string payload) {
  loop_.post([this, payload = std::move(payload)] {
    hub_->broadcast(payload);
    broadcasts.put(payload);
  });
}

void Uplink::report(const Trouble& trouble) {
  loop_.post([this, trouble] {
    if (!leader_.welcomed) {
      return begin_conclusion(ending_of(trouble, options_.rank, options_.host));
    }
    if (!troubled_at_) troubled_at_ = clock_.now();
    send_to_hubs(FrameType::trouble, to_wire(trouble));
  });
}

void Uplink::conclude(Ending ending) {
  loop_.post([this, ending = std::move(ending)] { begin_conclusion(ending); });
}

void Uplink::finish(int exit_code) {
  loop_.post([this, exit_code] {
    if (!concluding_since_) accept({exit_code, /*orderly=*/true});
  });
}

void Uplink::tick() {
  const Seconds now = clock_.advance();
  if (verdict_) return depart_when_all_are_told();
  if (now - last_heartbeat_ >= options_.timeouts.heartbeat_interval()) {
    last_heartbeat_ = now;
    send_to_hubs(FrameType::heartbeat, to_wire(progress_.position()));
  }
  if (concluding_since_) {
    if (now - *concluding_since_ > kConclusionPatience) accept({int(ExitCode::hang)});
  } else if (leader_.welcomed) {
    watch_leader(now);
  } else {
    watch_for_welcome(now);
  }
}

void Uplink::watch_for_welcome(Seconds now) {
  if (leader_.connection && now - leader_.last_heard > kWelcomePatience) give_up_on(leader_);
  const std::string limit = format_duration(options_.timeouts.start);
  if (now > options_.timeouts.start) {
    return begin_conclusion(
        {{{.kind = expects_leader_ ? FindingKind::lost_rank : FindingKind::hang,
           .ranks = expects_leader_ ? std::vector{0} : std::vector<int>(),
           .message = fmt::format("rank {} ({}) waited {} for {}{}", options_.rank, options_.host,
                                  limit, expected_,
                                  expects_leader_ ? ", but it never joined. A host that cannot be "
                                                    "reached may be healthy behind a bad link."
                                                  : ", in vain."),
           .advice =
               "See whether the launcher started every rank, and whether the hosts can reach "
               "each other (--rendezvous, --interface). --start-timeout allows more time."}}});
  }
  if (options_.speaks_for_host && now - last_notice_ > options_.timeouts.notice_interval()) {
    last_notice_ = now;
    events_.notice(fmt::format("rank {} is waiting for {} ({:.0f} s of at most {})", options_.rank,
                               expected_, now.count(), limit));
  }
}

/// The last resort, for when neither rank 0 nor its deputy gives a verdict.
void Uplink::watch_leader(Seconds now) {
  Seconds lost_at = leader_.last_heard + options_.timeouts.progress;
  // A rank in trouble has no time-out to spare, but a live hub answers its heartbeats.
  if (troubled_at_) lost_at = std::min(lost_at, std::max(*troubled_at_, leader_.last_heard));
  const bool deputy_may_speak = deputy_.connection && deputy_.welcomed;
  const bool waits = deputy_may_speak || !leader_.closed_at;
  if (now < leader_.closed_at.value_or(lost_at) + (waits ? kDeputyVerdictPatience : Seconds(0))) {
    return;
  }

  std::vector<RankState> ranks(std::size_t(options_.world_size), {Presence::excused});
  ranks[std::size_t(options_.rank)] = {Presence::present, options_.host, progress_.position()};
  ranks[0] = {leader_.closed_at ? Presence::gone : Presence::silent, leader_.host};
  if (deputy_.welcomed && deputy_rank_ != options_.rank) {
    const bool silent = now - deputy_.last_heard > kDeputyVerdictPatience;
    ranks[std::size_t(deputy_rank_)] = {deputy_.closed_at ? Presence::gone
                                        : silent          ? Presence::silent
                                                          : Presence::present,
                                        deputy_.host, progress_.position()};
  }
  begin_conclusion(find_culprits(ranks, {.judge = options_.rank}));
}

/// On a thread of its own, so that heartbeats go on while a long report is written.
void Uplink::begin_conclusion(const Ending& ending) {
  if (concluding_since_ || verdict_) return;
  concluding_since_ = clock_.now();
  concluder_ = std::thread([this, ending] {
    loop_.post([this, exit_code = events_.conclude(ending)] {
      concluding_since_.reset();
      accept({exit_code});
    });
  });
}

void Uplink::accept(const Verdict& verdict) {
  if (verdict_) return;
  verdict_ = verdict;
  verdict_at_ = clock_.now();
  if (hub_) hub_->announce(*verdict_);
  wake(verdict_->frozen);
  depart_when_all_are_told();
}

/// Closing a socket can discard what its peer has not read, so a hub outlasts its ranks.
void Uplink::depart_when_all_are_told() {
  if (departed_ || !verdict_) return;
  if (concluding_since_ && clock_.now() - *concluding_since_ < kConclusionPatience) return;
  if (hub_ && !hub_->deserted() && clock_.now() - verdict_at_ < kFarewellPatience) return;
  departed_ = true;
  if (!verdict_->orderly) return events_.leave(verdict_->exit_code);
  for (Line* line : {&leader_, &deputy_}) {
    if (line->connection) give_up_on(*line);
  }
  finished.put(verdict_->exit_code);
}

}  // namespace collbench
