#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "collectives/control/event_loop.hpp"
#include "collectives/control/hub_address.hpp"
#include "collectives/control/messages.hpp"

namespace collbench {

/// Passes on rank 0's address, when the host that all ranks can name is not rank 0's. One rank on
/// that host serves it, rank 0 publishes to it, and the others ask it.
class AddressRelay {
 public:
  AddressRelay(std::uint16_t port, std::string token) : port_(port), token_(std::move(token)) {}

  /// Until this object is destroyed. Throws EnvironmentError.
  void serve();
  /// Whether the relay at this numeric address has taken it.
  bool publish(const std::string& host, const HubAddress& address);
  /// Empty while no relay answers there, or it has no address.
  std::optional<HubAddress> find(const std::string& host);

 private:
  std::optional<std::string> ask(const std::string& host, const StoreRequest& request);

  std::uint16_t port_;
  std::string token_;
  std::optional<std::string> address_;  // on the loop's thread
  EventLoop loop_;                      // last, as its thread uses the rest
};

}  // namespace collbench
