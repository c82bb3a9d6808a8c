// The labels in the output of `kubectl get nodes -o json`.
#include <fmt/ranges.h>

#include <map>
#include <set>

#include "collectives/core/saved_json.hpp"
#include "reporters/readers/json_values.hpp"
#include "reporters/readers/topology/formats.hpp"

namespace collbench::topology_files {
namespace {

using logs::at;
using logs::Json;
using logs::text_of;
using Names = std::vector<std::string>;

/// One provider's labels, from the widest to the nearest.
struct Family {
  std::string_view prefix;
  std::vector<std::string_view> labels;
};

const std::vector<Family> kNetworkFamilies{
    {"fabric.topograph.run/tier-", {"7", "6", "5", "4", "3", "2", "1", "0"}},
    {"network.topology.nvidia.com/", {"datacenter", "core", "spine", "block", "leaf"}},
    {"topology.k8s.aws/network-node-layer-", {"1", "2", "3", "4", "5"}},
    {"cloud.google.com/gce-topology-", {"block", "subblock"}},
    {"oci.oraclecloud.com/rdma.", {"hpc_island_id", "network_block_id", "local_block_id"}},
};

const std::vector<Family> kNvlinkFamilies{
    {"accelerator.topograph.run/", {"domain", "sub-domain"}},
    {"network.topology.nvidia.com/", {"accelerator"}},
    {"nvidia.com/", {"gpu.clique"}},
};

using Paths = std::map<std::string, Names>;  // each node's values, from the widest

Paths paths_of(std::span<const Json* const> nodes, const Family& family) {
  Paths paths;
  for (const Json* node : nodes) {
    const Json& metadata = at(*node, "metadata");
    const std::string name = text_of(at(metadata, "name"));
    Names path;
    for (const std::string_view label : family.labels) {
      const std::string key = fmt::format("{}{}", family.prefix, label);
      std::string value = text_of(at(at(metadata, "labels"), key.c_str()));
      if (!value.empty()) path.push_back(std::move(value));
    }
    if (!name.empty() && !path.empty()) paths[name] = std::move(path);
  }
  return paths;
}

/// By the family that the most nodes have. Two families give one switch two names.
Paths most_paths(std::span<const Json* const> nodes, const std::vector<Family>& families) {
  Paths most;
  for (const Family& family : families) {
    Paths paths = paths_of(nodes, family);
    if (paths.size() > most.size()) most = std::move(paths);
  }
  return most;
}

/// A value need only be unique under its parent. One that is used twice is named by its path.
Topology topology_of(const Paths& paths) {
  std::set<Names> switches;
  for (const auto& [host, path] : paths) {
    for (auto end = path.end(); end != path.begin(); --end) switches.emplace(path.begin(), end);
  }
  std::map<std::string, int> uses;
  for (const Names& path : switches) ++uses[path.back()];
  const auto name_of = [&](std::span<const std::string> path) {
    return uses.at(path.back()) == 1 ? path.back() : fmt::format("{}", fmt::join(path, "/"));
  };
  Topology topology;
  for (const Names& path : switches) {
    Switch& one = topology.switches.emplace_back(Switch{name_of(path), {}, {}});
    if (path.size() > 1) one.parents = {name_of(std::span(path).first(path.size() - 1))};
  }
  for (const auto& [host, path] : paths) {
    topology.attachments.push_back({host, {}, {}, {}, name_of(path)});
  }
  return topology;
}

}  // namespace

Topology read_kubernetes_nodes(std::string_view text, const std::string& source) {
  const Json document = parse_saved_json(text, source);
  std::vector<const Json*> nodes;
  for (const Json& item : at(document, "items")) nodes.push_back(&item);
  if (document.contains("metadata") && !document.contains("items")) nodes.push_back(&document);
  if (nodes.empty()) {
    throw UsageError("{} lists no nodes. Use the output of `kubectl get nodes -o json`.", source);
  }
  Paths paths = most_paths(nodes, kNetworkFamilies);
  if (paths.empty()) paths = most_paths(nodes, kNvlinkFamilies);
  if (paths.empty()) {
    throw UsageError(
        "no node in {} has a topology label, such as network.topology.nvidia.com/leaf. Label the "
        "nodes, or use a list with a host and its switch on each line.",
        source);
  }
  return topology_of(paths);
}

}  // namespace collbench::topology_files
