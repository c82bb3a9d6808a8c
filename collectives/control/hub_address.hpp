#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace collbench {

/// Where a hub listens, and the token that shows that a rank belongs to its job.
struct HubAddress {
  std::vector<std::string> hosts;  // to try in turn
  std::uint16_t port = 0;
  std::string token;

  std::string text() const;
  static std::optional<HubAddress> parse(std::string_view text);
};

/// How the ranks find rank 0.
struct Rendezvous {
  std::string description;  // "at node1:29500"
  bool loopback_only = false;
  bool needs_everyone = false;  // a missing rank stalls it, so that a stall says nothing of rank 0
  std::uint16_t port = 0;       // 0: any free one
  std::string token;
  /// On rank 0, once it listens.
  std::function<void(const HubAddress&)> publish = [](const HubAddress&) {};
  /// On the other ranks, again and again until it leads to the hub.
  std::function<std::optional<HubAddress>()> locate;
  /// On rank 0, when nobody needs what it published.
  std::function<void()> withdraw = [] {};
};

std::string random_token();

/// The token of the ranks that the holders of `token` start, which meet at the same port after
/// them.
std::string token_for_own_ranks(const std::string& token);

}  // namespace collbench
