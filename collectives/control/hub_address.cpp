#include "collectives/control/hub_address.hpp"

#include <fmt/format.h>

#include <iomanip>
#include <random>
#include <sstream>

namespace collbench {

std::string HubAddress::text() const {
  std::ostringstream line;
  line << "collbench ";
  // Only where needed, so that a rank of another release can read it, and be told of the
  // difference.
  if (token.find_first_of(" \t\n") == std::string::npos) {
    line << token;
  } else {
    line << std::quoted(token);
  }
  line << ' ' << port;
  for (const std::string& host : hosts) line << ' ' << host;
  return line.str() + "\n";
}

std::optional<HubAddress> HubAddress::parse(std::string_view text) {
  std::istringstream words{std::string(text)};
  std::string word;
  HubAddress address;
  if (!(words >> word >> std::quoted(address.token) >> address.port) || word != "collbench") {
    return std::nullopt;
  }
  while (words >> word) address.hosts.push_back(word);
  return address;
}

std::string random_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

std::string token_for_own_ranks(const std::string& token) { return token + "/ranks"; }

}  // namespace collbench
