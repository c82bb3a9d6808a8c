#include "collectives/control/session.hpp"

#include <system_error>
#include <thread>

#include "collectives/control/network.hpp"
#include "collectives/control/uplink.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

constexpr const char* kLoopback = "127.0.0.1";

/// Marks a rank as waiting for others, so that it is not taken for the one that holds them up.
class Waiting {
 public:
  explicit Waiting(Progress& progress)
      : progress_(progress), before_(progress.enter(Phase::waiting)) {}
  ~Waiting() { progress_.enter(before_); }

 private:
  Progress& progress_;
  Phase before_;
};

[[noreturn]] void await_the_end() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

}  // namespace

Session::Session(SessionOptions options, SessionEvents events) : options_(std::move(options)) {
  block_stop_signals();
  uplink_ = std::make_unique<Uplink>(options_, std::move(events), progress_);
}

Session::~Session() = default;

void Session::join(const Rendezvous& rendezvous) {
  const Waiting waiting(progress_);
  if (is_leader()) {
    join_as_leader(rendezvous);
  } else {
    join_as_member(rendezvous);
  }
  const Start start = uplink_->started.take();
  if (is_leader()) rendezvous.withdraw();
  address_ = options_.interface.empty() ? start.address : own_addresses(options_.interface).front();
  if (start.deputy != 0) meet_deputy(start.deputy, start.address);
}

void Session::join_as_leader(const Rendezvous& rendezvous) {
  HubAddress address{{kLoopback}, rendezvous.port, rendezvous.token};
  try {
    address.port = uplink_->open_hub(rendezvous.token, rendezvous.loopback_only, rendezvous.port);
  } catch (const std::system_error& error) {
    // If another rank 0 of this job holds the port, its hub reports the repeated rank to all.
    if (error.code().value() == EADDRINUSE && try_hub(address)) await_the_end();
    throw EnvironmentError(
        "rank 0 cannot listen on port {}: {}. Choose a free port with MASTER_PORT or --rendezvous.",
        rendezvous.port, error.code().message());
  }
  HubAddress published = address;
  if (!rendezvous.loopback_only) published.hosts = own_addresses(options_.interface);
  uplink_->expect("the other ranks " + rendezvous.description, /*leader=*/false);
  rendezvous.publish(published);
  if (!try_hub(address)) {
    throw EnvironmentError("rank 0 cannot reach itself on {}. Bring up the loopback interface.",
                           kLoopback);
  }
}

void Session::join_as_member(const Rendezvous& rendezvous) {
  using namespace std::chrono_literals;
  uplink_->expect(
      (rendezvous.needs_everyone ? "the other ranks " : "rank 0 ") + rendezvous.description,
      /*leader=*/!rendezvous.needs_everyone);
  for (auto pause = 2ms;; pause = std::min(2 * pause, 250ms)) {
    if (const std::optional<HubAddress> address = rendezvous.locate()) {
      uplink_->expect(
          fmt::format("rank 0 at {}:{}", join_words(address->hosts, "or"), address->port),
          /*leader=*/true);
      if (try_hub(*address)) return;
    }
    std::this_thread::sleep_for(pause);
  }
}

bool Session::try_hub(const HubAddress& address) {
  for (const std::string& host : address.hosts) {
    for (const std::string& numeric : resolve(host)) {
      uplink_->dial_leader(numeric, address.port, address.token);
      if (uplink_->welcomed.take()) return true;
    }
  }
  return false;
}

void Session::meet_deputy(int deputy, const std::string& own_address) {
  const std::string key = "deputy";
  if (rank() == deputy) {
    HubAddress address{{own_address}, 0, random_token()};
    address.port = uplink_->open_hub(address.token, is_loopback(own_address), 0);
    set(key, address.text());
  }
  if (const auto address = HubAddress::parse(get(key, Deadline::max()).value_or(""))) {
    uplink_->dial_deputy(deputy, *address);
  }
}

std::vector<std::optional<std::string>> Session::gather_bytes(std::string bytes) {
  uplink_->send(FrameType::contribution, std::move(bytes));
  if (!is_leader()) return {};
  const Waiting waiting(progress_);
  return uplink_->gathered.take();
}

std::string Session::broadcast_bytes(std::string bytes) {
  const Waiting waiting(progress_);
  if (is_leader()) uplink_->broadcast(std::move(bytes));
  return uplink_->broadcasts.take();
}

void Session::set(const std::string& key, const std::string& value) {
  ask({.key = key, .value = value}, Deadline::max());
}

std::optional<std::string> Session::get(const std::string& key, Deadline deadline) {
  const bool wait = deadline > Clock::now();
  return ask({.key = key, .wait = wait}, wait ? deadline : Deadline::max());
}

std::optional<std::string> Session::ask(StoreRequest request, Deadline deadline) {
  const Waiting waiting(progress_);
  request.id = ++requests_;
  uplink_->send(FrameType::request, to_wire(request));
  while (const std::optional<StoreReply> reply = uplink_->replies.take_until(deadline)) {
    if (reply->id == request.id) return reply->value;  // others answer requests that timed out
  }
  return std::nullopt;
}

void Session::fail(const Trouble& trouble) {
  uplink_->report(trouble);
  await_the_end();
}

void Session::fail_alone(Ending ending) {
  uplink_->conclude(std::move(ending));
  await_the_end();
}

int Session::finish(int exit_code) {
  progress_.enter(Phase::waiting);
  if (is_leader()) uplink_->finish(exit_code);
  return uplink_->finished.take();
}

}  // namespace collbench
