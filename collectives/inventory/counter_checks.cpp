#include "collectives/inventory/counter_checks.hpp"

#include "collectives/core/units.hpp"

namespace collbench {
namespace {

/// By name less the prefix. A counter that was reset or has just appeared is left out.
Counters rises(const HostCounters& host, std::string_view prefix) {
  Counters rises;
  for (const auto& [name, after] : host.after) {
    const auto before = host.before.find(name);
    if (name.starts_with(prefix) && before != host.before.end() && after >= before->second) {
      rises[name.substr(prefix.size())] = after - before->second;
    }
  }
  return rises;
}

std::uint64_t total(const Counters& counters) {
  std::uint64_t sum = 0;
  for (const auto& [name, value] : counters) sum += value;
  return sum;
}

bool rdma_was_idle(const HostCounters& host) {
  constexpr std::uint64_t kManagementBytes = 64 * kKiB;
  const Counters ports = rises(host, kRdmaBytesCounter);
  // NCCL's sockets prefer IP over InfiniBand, which the port counts too, with its headers.
  const std::uint64_t socket_bytes = total(rises(host, kIpoibBytesCounter));
  return !ports.empty() && total(ports) < kManagementBytes + socket_bytes + socket_bytes / 4;
}

std::optional<Finding> risen_errors(const HostCounters& host) {
  std::vector<std::string> names;
  std::vector<std::uint64_t> amounts;
  for (const auto& [name, rise] : rises(host, kErrorCounter)) {
    if (rise == 0) continue;
    names.push_back(name);
    amounts.push_back(rise);
  }
  if (names.empty()) return std::nullopt;
  return make_finding(Reason::error_counters_rose, {{"counters", names}, {"rises", amounts}}, {},
                      {host.host});
}

}  // namespace

std::vector<Finding> check_counters(std::span<const HostCounters> hosts, bool rdma_is_expected) {
  std::vector<Finding> findings;
  std::vector<std::string> idle;
  for (const HostCounters& host : hosts) {
    if (auto finding = risen_errors(host)) findings.push_back(std::move(*finding));
    if (rdma_is_expected && rdma_was_idle(host)) idle.push_back(host.host);
  }
  if (!idle.empty()) findings.push_back(make_finding(Reason::rdma_unused, {}, {}, idle));
  return findings;
}

}  // namespace collbench
