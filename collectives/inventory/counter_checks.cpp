#include "collectives/inventory/counter_checks.hpp"

#include <fmt/format.h>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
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
  std::vector<std::string> risen;
  for (const auto& [name, rise] : rises(host, kErrorCounter)) {
    if (rise > 0) risen.push_back(fmt::format("{} by {}", name, rise));
  }
  if (risen.empty()) return std::nullopt;
  return Finding{.kind = FindingKind::host_difference,
                 .severity = Severity::warning,
                 .hosts = {host.host},
                 .message = fmt::format("error counters rose on {} during the run: {}", host.host,
                                        join_words(risen)),
                 .advice =
                     "Reseat or replace that port's cable or transceiver, and check the "
                     "counters of its switch port."};
}

}  // namespace

std::vector<Finding> check_counters(std::span<const HostCounters> hosts, bool nccl_between_hosts) {
  std::vector<Finding> findings;
  std::vector<std::string> idle;
  for (const HostCounters& host : hosts) {
    if (auto finding = risen_errors(host)) findings.push_back(std::move(*finding));
    if (nccl_between_hosts && rdma_was_idle(host)) idle.push_back(host.host);
  }
  if (!idle.empty()) {
    findings.push_back(
        {.kind = FindingKind::transport_fallback,
         .severity = Severity::warning,
         .hosts = idle,
         .message = fmt::format("the active InfiniBand or RoCE ports of {} carried no RDMA "
                                "traffic, so NCCL used another transport, most likely TCP",
                                host_list(idle)),
         .advice = "Run with NCCL_DEBUG=INFO and read the NET lines. Check NCCL_IB_DISABLE, "
                   "NCCL_IB_HCA, libibverbs, and that a container has /dev/infiniband."});
  }
  return findings;
}

}  // namespace collbench
