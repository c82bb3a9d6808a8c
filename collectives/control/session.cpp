#include "collectives/control/session.hpp"

#include <system_error>
#include <thread>

#include "collectives/control/client.hpp"
#include "collectives/control/network.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

constexpr const char* kLoopback = "127.0.0.1";

}  // namespace

Session::Session(SessionOptions options, SessionEvents events) : options_(std::move(options)) {
  client_ = std::make_unique<Client>(options_, std::move(events), progress_);
}

Session::~Session() = default;

void Session::start() { client_->start(); }

void Session::join(const Rendezvous& rendezvous) {
  const ScopedPhase waiting(progress_, Phase::waiting);
  if (is_leader()) {
    join_as_leader(rendezvous);
  } else {
    join_as_member(rendezvous);
  }
  const Start start = client_->started.take();
  if (is_leader()) rendezvous.withdraw();
  address_ = options_.interface.empty() ? start.address : own_addresses(options_.interface).front();
  if (start.standby != 0) meet_standby(start.standby, start.address);
  if (start.relay != 0) meet_relay(start.relay, start.address);
}

void Session::join_as_leader(const Rendezvous& rendezvous) {
  HubAddress address{{kLoopback}, rendezvous.port, rendezvous.token};
  try {
    address.port = client_->open_hub(rendezvous.token, rendezvous.loopback_only, rendezvous.port);
  } catch (const std::system_error& error) {
    // If another rank 0 of this job holds the port, its hub reports the repeated rank to all.
    if (error.code().value() == EADDRINUSE && try_hub(address)) return;
    throw EnvironmentError(
        "rank 0 cannot listen on port {}: {}. Choose a free port with MASTER_PORT or --rendezvous.",
        rendezvous.port, error.code().message());
  }
  HubAddress published = address;
  if (!rendezvous.loopback_only) published.hosts = own_addresses(options_.interface);
  client_->expect("the other ranks " + rendezvous.description, /*leader=*/false);
  rendezvous.publish(published);
  if (!try_hub(address)) {
    throw EnvironmentError("rank 0 cannot reach itself on {}. Bring up the loopback interface.",
                           kLoopback);
  }
}

void Session::join_as_member(const Rendezvous& rendezvous) {
  using namespace std::chrono_literals;
  client_->expect(
      (rendezvous.needs_everyone ? "the other ranks " : "rank 0 ") + rendezvous.description,
      /*leader=*/!rendezvous.needs_everyone);
  for (auto pause = 2ms;; pause = std::min(2 * pause, 250ms)) {
    if (const std::optional<HubAddress> address = rendezvous.locate()) {
      client_->expect(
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
      client_->connect_to_leader(numeric, address.port, address.token);
      if (!client_->welcomed.take()) continue;
      hub_address_ = {{numeric}, address.port, address.token};
      return true;
    }
  }
  return false;
}

void Session::meet_standby(int standby, const std::string& own_address) {
  const std::string key = "standby";
  if (rank() == standby) {
    HubAddress address{{own_address}, 0, random_token()};
    address.port = client_->open_hub(address.token, is_loopback(own_address), 0);
    set(key, address.text());
  }
  if (const auto address = HubAddress::parse(get(key, Deadline::max()).value_or(""))) {
    client_->connect_to_standby(standby, *address);
  }
}

void Session::meet_relay(int relay, const std::string& own_address) {
  const std::string key = fmt::format("relay/{}", relay);
  if (rank() == relay) {
    HubAddress address{{own_address}, 0, random_token()};
    try {
      address.port = client_->open_relay(address.token, is_loopback(own_address));
      set(key, address.text());
    } catch (const std::system_error&) {
      set(key, "");  // its ranks talk to rank 0 directly
    }
  }
  if (const auto address = HubAddress::parse(get(key, Deadline::max()).value_or(""))) {
    client_->connect_to_relay(*address);
  }
}

Contributions Session::gather_bytes(std::string bytes) {
  client_->contribute(std::move(bytes));
  if (!is_leader()) return Contributions();
  const ScopedPhase waiting(progress_, Phase::waiting);
  return client_->gathered.take();
}

std::string Session::broadcast_bytes(std::string bytes) {
  const ScopedPhase waiting(progress_, Phase::waiting);
  if (is_leader()) client_->broadcast(std::move(bytes));
  return client_->broadcasts.take();
}

void Session::set(const std::string& key, const std::string& value) {
  ask({.key = key, .value = value}, Deadline::max());
}

std::optional<std::string> Session::get(const std::string& key, Deadline deadline) {
  const bool wait = deadline > Clock::now();
  return ask({.key = key, .wait = wait}, wait ? deadline : Deadline::max());
}

std::optional<std::string> Session::ask(StoreRequest request, Deadline deadline) {
  const ScopedPhase waiting(progress_, Phase::waiting);
  request.id = ++requests_;
  client_->send(FrameType::request, to_wire(request));
  while (const std::optional<StoreReply> reply = client_->replies.take_until(deadline)) {
    if (reply->id == request.id) return reply->value;  // others answer requests that timed out
  }
  return std::nullopt;
}

}  // namespace collbench
