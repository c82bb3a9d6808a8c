#include "collectives/job/transport_report.hpp"

#include <map>

#include "collectives/core/append.hpp"
#include "collectives/inventory/transport_checks.hpp"

namespace collbench {

void fields(auto& wire, Transport& it) {
  wire(it.networks, it.network_connections, it.gpu_direct_connections, it.sockets, it.peer_to_peer,
       it.shared_memory, it.nvls, it.multi_node_nvlink);
}

namespace {

bool used_the_network(const Report& report) {
  const auto crosses_hosts = [&](const Layout& layout) {
    return std::ranges::any_of(layout.groups, [&](const std::vector<int>& group) {
      return hosts_of(report.ranks, group).size() > 1;
    });
  };
  return !report.pairs.empty() || std::ranges::any_of(report.layouts, crosses_hosts);
}

}  // namespace

void report_transports(const Job& job, bool rdma_is_expected) {
  const auto all = job.session.gather(job.backend.transport());
  job.edit_report([&](Report& report) {
    std::map<std::string, Transport> by_host;
    for (const RankInfo& rank : report.ranks) {
      const auto transport = all[static_cast<std::size_t>(rank.rank)].value_or(std::nullopt);
      if (transport) by_host[rank.host].add(*transport);
    }
    for (HostInfo& host : report.hosts) {
      if (by_host.contains(host.name)) host.transport = by_host[host.name];
    }
    if (rdma_is_expected && used_the_network(report)) {
      append(report.findings, check_transports(report.hosts));
    }
  });
}

}  // namespace collbench
