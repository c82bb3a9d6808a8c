#include "collectives/control/hub_address.hpp"

#include <fmt/format.h>
#include <random>
#include <sstream>

namespace collbench {

std::string HubAddress::text() const {
  std::string line = fmt::format("collbench {} {}", token, port);
  for (const std::string& host : hosts) line += " " + host;
  return line + "\n";
}

std::optional<HubAddress> HubAddress::parse(std::string_view text) {
  std::istringstream words{std::string(text)};
  std::string word;
  HubAddress address;
  if (!(words >> word >> address.token >> address.port) || word != "collbench") return std::nullopt;
  while (words >> word) address.hosts.push_back(word);
  return address;
}

std::string random_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace collbench
