#include "collectives/control/network.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

/// Empty for anything but IPv4 and routable IPv6.
std::string numeric(const sockaddr* address) {
  if (address == nullptr) return {};
  const socklen_t length =
      address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  std::array<char, NI_MAXHOST> text{};
  if (getnameinfo(address, length, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return {};
  }
  return std::string_view(text.data()).starts_with("fe80:") ? "" : text.data();
}

std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list_interfaces() {
  ifaddrs* first = nullptr;
  return {getifaddrs(&first) == 0 ? first : nullptr, freeifaddrs};
}

bool is_ipv4(const std::string& address) { return address.find(':') == std::string::npos; }

/// Bridges for containers and virtual machines have the same address on every host.
bool is_private_bridge(std::string_view name) {
  return name.starts_with("docker") || name.starts_with("virbr") || name.starts_with("br-");
}

}  // namespace

std::vector<std::string> resolve(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<std::string> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    if (std::string text = numeric(entry->ai_addr); !text.empty()) addresses.push_back(text);
  }
  std::stable_partition(addresses.begin(), addresses.end(), is_ipv4);
  return addresses;
}

std::vector<std::string> own_addresses(const std::string& interface) {
  const auto first = list_interfaces();
  std::vector<std::string> addresses;
  std::set<std::string> names;
  for (const ifaddrs* entry = first.get(); entry != nullptr; entry = entry->ifa_next) {
    const std::string address = numeric(entry->ifa_addr);
    if (address.empty() || (entry->ifa_flags & IFF_UP) == 0) continue;
    names.insert(entry->ifa_name);
    const bool likely = !is_loopback(address) && !is_private_bridge(entry->ifa_name);
    if (interface.empty() ? likely : interface == entry->ifa_name) addresses.push_back(address);
  }
  if (addresses.empty() && !interface.empty()) {
    throw EnvironmentError("there is no interface '{}' with an address. Use --interface {}.",
                           interface, join_words({names.begin(), names.end()}, "or"));
  }
  if (addresses.empty()) addresses.emplace_back("127.0.0.1");
  std::stable_partition(addresses.begin(), addresses.end(), is_ipv4);
  return addresses;
}

std::string interface_with(const std::string& address) {
  if (address.empty() || is_loopback(address)) return {};
  const auto first = list_interfaces();
  for (const ifaddrs* entry = first.get(); entry != nullptr; entry = entry->ifa_next) {
    if (numeric(entry->ifa_addr) == address) return entry->ifa_name;
  }
  return {};
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "::1" || address == "localhost";
}

std::string own_host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

void raise_open_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace collbench
