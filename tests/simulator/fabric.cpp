#include "tests/simulator/fabric.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <stdexcept>

namespace collbench::simulation {
namespace {

std::vector<std::size_t> rack_of_each_host(const Shape& shape, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::size_t> racks;
  for (std::size_t rack = 0; racks.size() < shape.hosts; ++rack) {
    std::size_t count = shape.hosts_per_leaf;
    if (std::bernoulli_distribution(shape.partial_racks)(random)) count = 1 + (random() % count);
    racks.insert(racks.end(), std::min(count, shape.hosts - racks.size()), rack);
  }
  if (shape.shuffled) std::ranges::shuffle(racks, random);
  return racks;
}

std::string leaf_name(const Shape& shape, std::size_t rack, std::size_t rail) {
  if (shape.layers == 1) return "switch";
  return shape.rail_optimised ? fmt::format("leaf{}-{}", rack, rail) : fmt::format("leaf{}", rack);
}

std::vector<std::string> numbered(const std::string& prefix, std::size_t count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (std::size_t i = 0; i < count; ++i) names.push_back(fmt::format("{}{}", prefix, i));
  return names;
}

std::vector<Switch> switches_of(const Shape& shape, std::size_t racks) {
  if (shape.layers == 1) return {Switch{.name = leaf_name(shape, 0, 0)}};
  const std::size_t width = std::min(shape.spines, shape.uplinks_per_leaf);
  const std::size_t leaves_per_rack = shape.rail_optimised ? shape.rails : 1;
  const std::size_t racks_per_pod = shape.layers == 3 ? shape.racks_per_pod : racks;
  const auto cores = numbered("core", shape.layers == 3 ? width : 0);
  // A spine has as many cables up as down.
  const std::size_t spine_uplinks =
      std::max(width, racks_per_pod * leaves_per_rack * shape.uplinks_per_leaf / width);

  std::vector<Switch> switches;
  for (std::size_t first = 0; first < racks; first += racks_per_pod) {
    const auto spines = numbered(fmt::format("spine{}-", first / racks_per_pod), width);
    for (std::size_t rack = first; rack < std::min(racks, first + racks_per_pod); ++rack) {
      for (std::size_t rail = 0; rail < leaves_per_rack; ++rail) {
        switches.push_back(
            {leaf_name(shape, rack, rail), spines, static_cast<int>(shape.uplinks_per_leaf)});
      }
    }
    for (const std::string& spine : spines) {
      switches.push_back({spine, cores});
      if (!cores.empty()) switches.back().uplinks = static_cast<int>(spine_uplinks);
    }
  }
  for (const std::string& core : cores) switches.push_back({core});
  return switches;
}

Topology topology_of(const Shape& shape, std::uint64_t seed) {
  const auto racks = rack_of_each_host(shape, seed);
  Topology topology{.source = "ibnetdiscover",
                    .switches = switches_of(shape, std::ranges::max(racks) + 1)};
  for (std::size_t host = 0; host < shape.hosts; ++host) {
    for (std::size_t rail = 0; rail < shape.rails; ++rail) {
      topology.attachments.push_back(
          {.host = fmt::format("node{:04}", host),
           .adapter = fmt::format("mlx5_{}", rail),
           .guid = fmt::format("0200c9{:010x}", topology.attachments.size()),
           .leaf = leaf_name(shape, racks[host], rail)});
    }
  }
  return topology;
}

/// The adapters of each host that has the most common number of them, in the order of their names.
std::map<std::string, std::vector<Attachment>> usual_hosts(const Topology& topology) {
  std::map<std::string, std::vector<Attachment>> hosts;
  for (const Attachment& port : topology.attachments) {
    if (port.leaf) hosts[port.host].push_back(port);
  }
  if (hosts.empty()) throw std::invalid_argument("the topology has no host on a switch");
  std::map<std::size_t, int> hosts_with;
  for (const auto& [name, ports] : hosts) ++hosts_with[ports.size()];
  const std::size_t usual = std::ranges::max_element(hosts_with, {}, [](const auto& entry) {
                              return entry.second;
                            })->first;
  std::erase_if(hosts, [&](const auto& entry) { return entry.second.size() != usual; });
  for (auto& [name, ports] : hosts) {
    // The length comes first, so that mlx5_2 is before mlx5_10.
    std::ranges::stable_sort(ports, {}, [](const Attachment& port) {
      const std::string adapter = port.adapter.value_or("");
      return std::pair(adapter.size(), adapter);
    });
  }
  return hosts;
}

}  // namespace

Fabric::Fabric(const Shape& shape, std::uint64_t seed) : Fabric(topology_of(shape, seed)) {
  uplink_speed_ = shape.uplink_speed;
}

Fabric::Fabric(const Topology& real) : topology_(real), uplinks_(real.switches.size()) {
  std::map<std::string, std::size_t> index_of;
  for (const Switch& each : switches()) index_of.emplace(each.name, index_of.size());
  for (std::size_t lower = 0; lower < switches().size(); ++lower) {
    const auto& parents = switches()[lower].parents;
    if (parents.empty()) continue;
    const auto count = static_cast<std::size_t>(switches()[lower].uplinks.value_or(0));
    for (std::size_t i = 0; i < std::max(count, parents.size()); ++i) {
      uplinks_[lower].push_back(cables_.size());
      cables_.push_back({lower, index_of.at(parents[i % parents.size()])});
    }
  }
  for (const auto& [name, ports] : usual_hosts(real)) {
    hosts_.push_back(name);
    for (const Attachment& port : ports) {
      ports_.push_back(port);
      leaf_of_.push_back(index_of.at(*port.leaf));
    }
  }
}

std::vector<std::size_t> Fabric::ranks_on(std::size_t leaf) const {
  std::vector<std::size_t> found;
  for (std::size_t rank = 0; rank < ranks(); ++rank) {
    if (leaf_of_[rank] == leaf) found.push_back(rank);
  }
  return found;
}

std::vector<Attachment> Fabric::attachments() const {
  std::vector<Attachment> known = ports_;
  int rank = 0;
  for (Attachment& port : known) {
    port.rank = rank++;
    port.leaf.reset();
  }
  return known;
}

Topology Fabric::slurm_topology() const {
  Topology coarse{.source = "SLURM_TOPOLOGY_ADDR"};
  std::set<std::string> listed;
  for (std::size_t host = 0; host < hosts_.size(); ++host) {
    const auto& leaf = ports_[rank_of(host, 0)].leaf;
    coarse.attachments.push_back({.host = hosts_[host], .leaf = leaf});
    listed.insert(*leaf);
  }
  for (const Switch& each : switches()) listed.insert(each.parents.begin(), each.parents.end());
  for (const Switch& each : switches()) {
    if (listed.contains(each.name)) coarse.switches.push_back({each.name, each.parents});
  }
  return coarse;
}

}  // namespace collbench::simulation
