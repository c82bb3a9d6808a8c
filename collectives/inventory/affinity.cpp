#include "collectives/inventory/affinity.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/inventory/host_index.hpp"
#include "collectives/inventory/pci.hpp"
#include "collectives/inventory/sysfs.hpp"

namespace collbench {
namespace {

using Adapters = std::vector<const Adapter*>;

/// By a list such as "^mlx5_2" or "=mlx5_0:1,mlx5_1". Without '=', an item is a prefix.
bool is_listed(std::string_view name, std::string_view list) {
  const auto take = [&](char sign) {
    const bool is_there = list.starts_with(sign);
    list.remove_prefix(is_there ? 1 : 0);
    return is_there;
  };
  const bool is_negated = take('^');
  const bool is_exact = take('=');
  if (list.empty()) return true;
  const std::vector<std::string_view> own = split(name, ':');
  return is_negated != std::ranges::any_of(split(list, ','), [&](std::string_view item) {
           const std::vector<std::string_view> parts = split(item, ':');
           const bool has_port = parts.size() > 1 && !parts[1].empty();
           return !parts[0].empty() &&
                  (is_exact ? own[0] == parts[0] : own[0].starts_with(parts[0])) &&
                  (!has_port || parts[1] == own.back());
         });
}

std::string variable(const Properties& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

/// Active or not.
Adapters allowed_ports(std::span<const Adapter> adapters, const Properties& variables) {
  Adapters ports;
  if (variable(variables, "NCCL_IB_DISABLE") == "1" ||
      lowercase(variable(variables, "NCCL_NET")) == "socket") {
    return ports;
  }
  for (const Adapter& adapter : adapters) {
    if (adapter.rdma && is_listed(adapter.name, variable(variables, "NCCL_IB_HCA"))) {
      ports.push_back(&adapter);
    }
  }
  return ports;
}

/// NCCL cannot mix InfiniBand with Ethernet, and the one with less bandwidth among the `judged`
/// ports is there for storage.
Adapters on_main_link_layer(Adapters ports, const Adapters& judged) {
  std::map<std::optional<std::string>, double> rates;
  for (const Adapter* port : judged) rates[port->link_layer] += port->rate_gbytes_s.value_or(0);
  const auto main = std::ranges::max_element(rates, {}, [](const auto& it) { return it.second; });
  std::erase_if(ports, [&](const Adapter* one) { return one->link_layer != main->first; });
  return ports;
}

Adapters nearest_to(const GpuState& gpu, Adapters adapters) {
  if (adapters.empty()) return adapters;
  const auto nearness = [&](const Adapter* one) { return closeness(gpu.pci, one->pci); };
  const std::size_t nearest = nearness(std::ranges::max(adapters, {}, nearness));
  std::erase_if(adapters, [&](const Adapter* one) { return nearness(one) < nearest; });
  return adapters;
}

/// All are equally near to a GPU whose place on the bus is not known.
Adapters nearest_to_any(std::span<const GpuState> gpus, Adapters adapters) {
  std::set<const Adapter*> nearest;
  for (const GpuState& gpu : gpus) {
    const Adapters own = gpu.pci.bridges.empty() ? adapters : nearest_to(gpu, adapters);
    nearest.insert(own.begin(), own.end());
  }
  std::erase_if(adapters, [&](const Adapter* one) { return !nearest.contains(one); });
  return adapters;
}

Adapters nearest_adapters(const RankInfo& rank, const Hardware& hardware) {
  Adapters adapters;
  for (const std::string& name : rank.affinity.adapters) {
    if (const Adapter* adapter = adapter_named(name, hardware)) adapters.push_back(adapter);
  }
  const GpuState* gpu = gpu_of(rank, hardware);
  return gpu == nullptr ? adapters : nearest_to(*gpu, adapters);
}

/// The share of the `place`-th of `users` ranks, up to what its GPU's own link can feed.
Adapters share_of(const Adapters& adapters, std::size_t place, std::size_t users,
                  const GpuState* gpu) {
  constexpr double kUsableShare = 0.75;  // NCCL counts 12 GB/s for the 15.75 of Gen3 x16
  const auto feed = gpu ? pcie_gbytes_s(gpu->pci.max_generation, gpu->pci.max_width) : std::nullopt;
  const std::size_t each = (adapters.size() + users - 1) / users;
  Adapters own;
  double rate = 0;
  for (std::size_t i = 0; i < each && (!feed || rate < kUsableShare * *feed); ++i) {
    own.push_back(adapters[(place * each + i) % adapters.size()]);
    rate += own.back()->rate_gbytes_s.value_or(0);
  }
  return own;
}

bool has_nearer_adapter(const Affinity& affinity, const Hardware& hardware) {
  if (affinity.adapters.empty() || !affinity.adapter_numa_node) return false;
  const Adapter* used = adapter_named(affinity.adapters.front(), hardware);
  return used != nullptr && used->rdma && affinity.adapter_numa_node != affinity.gpu_numa_node &&
         std::ranges::any_of(hardware.adapters, [&](const Adapter& other) {
           return other.rdma && other.active && other.pci.numa_node == affinity.gpu_numa_node &&
                  other.link_layer == used->link_layer &&
                  other.rate_gbytes_s >= used->rate_gbytes_s;
         });
}

/// One finding for all the ranks, with the first as its example.
void add_rank(std::optional<Finding>& finding, Reason reason, const RankInfo& rank) {
  const Affinity& affinity = rank.affinity;
  if (!finding) {
    finding = make_finding(
        reason, {{"first_rank", rank.rank},
                 {"cpu_numa_nodes", fmt::format("{}", fmt::join(affinity.cpu_numa_nodes, ","))},
                 {"gpu_numa_node", affinity.gpu_numa_node},
                 {"adapter", fmt::format("{}", fmt::join(affinity.adapters, ","))},
                 {"adapter_numa_node", affinity.adapter_numa_node}});
  }
  finding->ranks.push_back(rank.rank);
}

}  // namespace

std::vector<int> numa_nodes_of(std::span<const int> cpus, const std::filesystem::path& root) {
  std::vector<int> nodes;
  for (const auto& folder : entries_of(root / "sys/devices/system/node")) {
    const std::string name = folder.filename();
    const auto node = name.starts_with("node") ? leading_number(name.substr(4)) : std::nullopt;
    if (!node) continue;
    const std::vector<int> own = parse_cpu_list(read_small_file(folder / "cpulist").value_or(""));
    if (std::ranges::find_first_of(own, cpus) != own.end()) nodes.push_back(int(*node));
  }
  std::ranges::sort(nodes);
  return nodes;
}

std::vector<std::string> adapters_for_rdma_library(std::span<const Adapter> adapters,
                                                   const Properties& variables) {
  Adapters ports = allowed_ports(adapters, variables);
  std::erase_if(ports, [](const Adapter* port) { return !port->active; });
  if (ports.empty()) {
    std::vector<Adapter> interfaces(adapters.begin(), adapters.end());
    std::erase_if(interfaces, [&](const Adapter& one) {
      return one.rdma || !is_listed(one.name, variable(variables, "NCCL_SOCKET_IFNAME"));
    });
    return only_adapter(interfaces);
  }
  std::vector<std::string> names;
  for (const Adapter* port : on_main_link_layer(ports, ports)) names.push_back(port->name);
  return names;
}

Adapters ports_of_gpus(const Hardware& hardware, const Properties& variables) {
  if (hardware.gpus.empty()) return {};
  const Adapters allowed = allowed_ports(hardware.adapters, variables);
  // A far port for storage must not decide the link layer when the GPUs' own are all down.
  return nearest_to_any(hardware.gpus,
                        on_main_link_layer(allowed, nearest_to_any(hardware.gpus, allowed)));
}

std::vector<std::string> only_adapter(std::span<const Adapter> adapters) {
  if (std::ranges::count(adapters, true, &Adapter::active) != 1) return {};
  return {std::ranges::find(adapters, true, &Adapter::active)->name};
}

void settle_affinities(std::span<RankInfo* const> ranks, const Hardware& hardware) {
  std::map<Adapters, std::vector<RankInfo*>> users;
  for (RankInfo* rank : ranks) users[nearest_adapters(*rank, hardware)].push_back(rank);
  for (const auto& [adapters, sharing] : users) {
    for (std::size_t place = 0; place < sharing.size(); ++place) {
      const GpuState* gpu = gpu_of(*sharing[place], hardware);
      Affinity& affinity = sharing[place]->affinity;
      if (gpu != nullptr) affinity.gpu_numa_node = gpu->pci.numa_node;
      affinity.adapters.clear();
      for (const Adapter* adapter : share_of(adapters, place, sharing.size(), gpu)) {
        affinity.adapters.push_back(adapter->name);
        affinity.adapter_numa_node = adapter->pci.numa_node;
      }
    }
  }
}

const GpuState* gpu_of(const RankInfo& rank, const Hardware& hardware) {
  const auto found = std::ranges::find_if(
      hardware.gpus, [&](const GpuState& gpu) { return gpu.pci.address == rank.pci_address; });
  return found == hardware.gpus.end() ? nullptr : &*found;
}

const Adapter* adapter_named(const std::string& name, const Hardware& hardware) {
  const auto found = std::ranges::find(hardware.adapters, name, &Adapter::name);
  return found == hardware.adapters.end() ? nullptr : &*found;
}

std::vector<Finding> check_affinities(const Report& report) {
  const HostIndex hosts(report);
  std::optional<Finding> far_cpus;
  std::optional<Finding> far_adapters;
  for (const RankInfo& rank : report.ranks) {
    const Affinity& affinity = rank.affinity;
    if (!affinity.gpu_numa_node) continue;
    const std::vector<int>& nodes = affinity.cpu_numa_nodes;
    if (!nodes.empty() && std::ranges::count(nodes, *affinity.gpu_numa_node) == 0) {
      add_rank(far_cpus, Reason::cpus_far_from_gpu, rank);
    }
    if (has_nearer_adapter(affinity, hosts.hardware_of(rank))) {
      add_rank(far_adapters, Reason::adapter_far_from_gpu, rank);
    }
  }
  std::vector<Finding> findings;
  if (far_cpus) findings.push_back(std::move(*far_cpus));
  if (far_adapters) findings.push_back(std::move(*far_adapters));
  return findings;
}

}  // namespace collbench
