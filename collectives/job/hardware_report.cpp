#include "collectives/job/hardware_report.hpp"

#include <algorithm>
#include <map>

#include "collectives/control/network.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/inventory/affinity.hpp"
#include "collectives/inventory/ceilings.hpp"
#include "collectives/inventory/hardware_checks.hpp"
#include "collectives/inventory/pci.hpp"
#include "collectives/inventory/resources.hpp"
#include "collectives/inventory/variables.hpp"

namespace collbench {

void fields(auto& wire, Affinity& it) { wire(it.cpu_numa_nodes, it.adapters); }

namespace {

HardwareWatch::Scope scope_of(const Job& job, bool reports_for_host) {
  HardwareWatch::Scope scope{.adapters = reports_for_host};
  if (const std::optional<Gpu> gpu = job.device.gpu()) {
    scope.own_gpu = {.name = gpu->name, .uuid = gpu->uuid, .pci = {gpu->pci_address}};
  }
  return scope;
}

/// Those that this rank's library may use between hosts, as far as that can be told.
std::vector<std::string> usable_adapters(const Job& job) {
  if (job.settings.virtual_hosts) return {};
  const Capabilities& backend = job.cluster.backend;
  Properties variables = collective_variables();
  const std::string& named = job.settings.backend_options.interface;
  if (backend.prefers_rdma) {
    if (!named.empty()) variables["NCCL_SOCKET_IFNAME"] = "=" + named;
    return adapters_for_rdma_library(read_adapters(), variables);
  }
  if (!backend.uses_one_interface) return only_adapter(read_adapters());
  std::string name =
      named.empty() ? std::string(split(variables["GLOO_SOCKET_IFNAME"], ',')[0]) : named;
  if (name.empty()) name = interface_with(job.session.address());
  return name.empty() ? std::vector<std::string>() : std::vector{name};
}

/// The first rank's hardware, with the GPUs of the others.
void add_rank(Hardware& host, Hardware rank) {
  if (!host.nvml_error) host.nvml_error = rank.nvml_error;
  for (GpuState& gpu : rank.gpus) {
    const auto is_same = [&](const GpuState& known) {
      return known.pci.address == gpu.pci.address;
    };
    if (std::ranges::any_of(host.gpus, is_same)) continue;
    // A rank that sees only its own GPU knows it as GPU 0.
    while (std::ranges::count(host.gpus, gpu.index, &GpuState::index) > 0) ++gpu.index;
    host.gpus.push_back(std::move(gpu));
  }
}

}  // namespace

HardwareReport::HardwareReport(const Job& job, bool reports_for_host)
    : job_(job), watch_(scope_of(job, reports_for_host)) {
  const auto affinities = job.session.gather(Affinity{
      .cpu_numa_nodes = numa_nodes_of(own_resources().cpus), .adapters = usable_adapters(job)});
  gather(watch_.first_reading(), [&](Report& report) {
    std::map<std::string, std::vector<RankInfo*>> ranks_by_host;
    for (RankInfo& rank : report.ranks) {
      rank.affinity = affinities[std::size_t(rank.rank)].value_or(Affinity());
      ranks_by_host[rank.host].push_back(&rank);
    }
    for (const HostInfo& host : report.hosts) {
      settle_affinities(ranks_by_host[host.name], host.hardware);
    }
    append(report.findings, check_affinities(report));
  });
}

void HardwareReport::finish() {
  gather(watch_.finish(), [&](Report& report) {
    append(report.findings, check_hardware(report));
    add_ceilings(report, {job_.settings.link_rate_gbytes_s, job_.cluster.backend.reduces_by_host});
  });
}

void HardwareReport::gather(const Hardware& own, const ReportBuilder::Change& then) const {
  auto all = job_.session.gather(own);
  job_.edit_report([&](Report& report) {
    std::map<std::string, Hardware> by_host;
    for (const RankInfo& rank : report.ranks) {
      const Hardware part = all[std::size_t(rank.rank)].value_or(Hardware());
      const auto [host, is_first] = by_host.try_emplace(rank.host, part);
      if (!is_first) add_rank(host->second, part);
    }
    for (HostInfo& host : report.hosts) host.hardware = std::move(by_host[host.name]);
    then(report);
  });
}

}  // namespace collbench
