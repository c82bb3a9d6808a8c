#include "collectives/launch/address_relay.hpp"

#include <system_error>

#include "collectives/control/network.hpp"
#include "collectives/control/timings.hpp"
#include "collectives/core/mailbox.hpp"

namespace collbench {

void AddressRelay::serve() {
  const auto answer = [this](Connection& connection, const Frame& frame) {
    if (frame.type != FrameType::request) throw MalformedMessage();
    const auto request = from_wire<StoreRequest>(frame.payload);
    if (request.key != token_) throw MalformedMessage();
    if (request.value) address_ = request.value;
    connection.send(FrameType::reply, to_wire(StoreReply{request.id, address_}));
  };
  raise_open_file_limit();
  try {
    loop_.listen(/*loopback_only=*/false, port_, [answer](const auto& connection) {
      connection->start(
          {[answer, &peer = *connection](Frame& frame) { answer(peer, frame); }, [] {}});
    });
  } catch (const std::system_error& error) {
    throw EnvironmentError(
        "the job's first host cannot listen on port {}: {}. Choose another port with --rendezvous.",
        port_, error.code().message());
  }
}

bool AddressRelay::publish(const std::string& host, const HubAddress& address) {
  return ask(host, {.key = token_, .value = address.text()}).has_value();
}

std::optional<HubAddress> AddressRelay::find(const std::string& host) {
  return HubAddress::parse(ask(host, {.key = token_}).value_or(""));
}

std::optional<std::string> AddressRelay::ask(const std::string& host, const StoreRequest& request) {
  const auto answers = std::make_shared<Mailbox<std::optional<std::string>>>();
  loop_.connect(host, port_, timings::kConnect, [answers, request](const auto& connection) {
    if (!connection) return answers->put(std::nullopt);
    connection->start({[answers, &relay = *connection](Frame& frame) {
                         answers->put(from_wire<StoreReply>(frame.payload).value);
                         relay.close();
                       },
                       [answers] { answers->put(std::nullopt); }});
    connection->send(FrameType::request, to_wire(request));
  });
  return answers->take_until(deadline_in(timings::kGreeting)).value_or(std::nullopt);
}

}  // namespace collbench
