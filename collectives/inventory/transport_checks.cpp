#include "collectives/inventory/transport_checks.hpp"

#include <algorithm>

namespace collbench {
namespace {

bool has_active_rdma_port(const HostInfo& host) {
  return std::ranges::any_of(host.facts, [](const auto& fact) {
    return fact.first.starts_with("ib.") && fact.first.ends_with(".state") &&
           fact.second == "ACTIVE";
  });
}

}  // namespace

std::vector<Finding> check_transports(std::span<const HostInfo> hosts) {
  std::vector<std::string> on_sockets;
  std::vector<std::string> unknown;
  for (const HostInfo& host : hosts) {
    if (!host.transport || !has_active_rdma_port(host)) continue;
    if (host.transport->sockets) on_sockets.push_back(host.name);
    if (*host.transport == Transport()) unknown.push_back(host.name);
  }
  std::vector<Finding> findings;
  // A lone host with RDMA has no peer to use it with.
  if (on_sockets.size() > 1) {
    findings.push_back(make_finding(Reason::rdma_unused, {}, {}, on_sockets));
  }
  if (unknown.size() > 1) {
    findings.push_back(make_finding(Reason::transport_unknown, {}, {}, unknown));
  }
  return findings;
}

}  // namespace collbench
