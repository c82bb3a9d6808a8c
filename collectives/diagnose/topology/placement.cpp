#include "collectives/diagnose/topology/placement.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

using NameSet = std::set<std::string>;
using SwitchesByName = std::map<std::string, Switch>;

std::string list_of(const NameSet& names) {
  if (names.size() == 1) return *names.begin();
  return host_list(std::vector(names.begin(), names.end()));
}

std::string short_name(const std::string& host) { return host.substr(0, host.find('.')); }

/// Host names in lower case, by their first part.
class Domains {
 public:
  void add(const std::string& host) { by_short_name_[short_name(host)].insert(host); }

  /// The one name that starts as this one does, if there is only one.
  const std::string* only_one_like(const std::string& host) const {
    const auto found = by_short_name_.find(short_name(host));
    if (found == by_short_name_.end() || found->second.size() > 1) return nullptr;
    return &*found->second.begin();
  }

 private:
  std::unordered_map<std::string, NameSet> by_short_name_;
};

/// Finds the leaves of a fabric that one of a job's attachments may be on.
class LeafIndex {
 public:
  LeafIndex(const Topology& fabric, const std::vector<Attachment>& job) {
    for (const Attachment& attachment : job) job_domains_.add(lowercase(attachment.host));
    for (const Attachment& attachment : fabric.attachments) {
      if (!attachment.leaf) continue;
      if (attachment.guid) by_guid_[*attachment.guid].insert(*attachment.leaf);
      if (attachment.host.empty()) continue;
      const std::string name = lowercase(attachment.host);
      fabric_domains_.add(name);
      Host& host = hosts_[name];
      host.leaves.insert(*attachment.leaf);
      if (attachment.adapter) host.by_adapter[*attachment.adapter].insert(*attachment.leaf);
    }
  }

  NameSet leaves_of(const Attachment& attachment, const Properties& node_names) const {
    if (NameSet leaves = look_up(by_guid_, attachment.guid); !leaves.empty()) return leaves;
    const Host* host = find_host(attachment.host, node_names);
    if (host == nullptr) return {};
    NameSet leaves = look_up(host->by_adapter, attachment.adapter);
    return leaves.empty() ? host->leaves : leaves;
  }

 private:
  using LeavesByKey = std::unordered_map<std::string, NameSet>;
  struct Host {
    NameSet leaves;
    LeavesByKey by_adapter;
  };

  static NameSet look_up(const LeavesByKey& index, const std::optional<std::string>& keys) {
    NameSet leaves;
    if (!keys) return leaves;
    for (const std::string_view key : split(*keys, '+')) {
      const auto found = index.find(std::string(key));
      if (found != index.end()) leaves.insert(found->second.begin(), found->second.end());
    }
    return leaves;
  }

  const Host* named(const std::string& name) const {
    const auto found = hosts_.find(name);
    return found == hosts_.end() ? nullptr : &found->second;
  }

  const Host* find_host(const std::string& job_name, const Properties& node_names) const {
    const std::string name = lowercase(job_name);
    if (const Host* host = named(name)) return host;
    if (const auto node = node_names.find(job_name); node != node_names.end()) {
      if (const Host* host = named(lowercase(node->second))) return host;
    }
    // n1.east and n1.west are two hosts, and n1 could be either.
    const std::string* other = fabric_domains_.only_one_like(name);
    if (other == nullptr || job_domains_.only_one_like(name) == nullptr) return nullptr;
    return *other == short_name(name) || name == short_name(*other) ? named(*other) : nullptr;
  }

  LeavesByKey by_guid_;
  std::unordered_map<std::string, Host> hosts_;
  Domains fabric_domains_;
  Domains job_domains_;
};

SwitchesByName switches_by_name(const Topology& topology) {
  SwitchesByName switches;
  for (const Switch& one : topology.switches) switches.emplace(one.name, one);
  return switches;
}

/// Several leaves as one switch.
Switch joined(const NameSet& leaves, SwitchesByName& switches) {
  NameSet parents;
  std::optional<int> uplinks = 0;
  for (const std::string& name : leaves) {
    const Switch& leaf = switches[name];
    parents.insert(leaf.parents.begin(), leaf.parents.end());
    uplinks = uplinks && leaf.uplinks ? std::optional(*uplinks + *leaf.uplinks) : std::nullopt;
  }
  Switch one{list_of(leaves), {parents.begin(), parents.end()}, uplinks};
  std::ranges::sort(one.parents, host_order);
  return one;
}

NameSet leaves_in(const std::vector<Attachment>& attachments) {
  NameSet leaves;
  for (const Attachment& attachment : attachments) {
    if (attachment.leaf) leaves.insert(*attachment.leaf);
  }
  return leaves;
}

/// The leaves and all that is above them, in the order of their names.
std::vector<Switch> switches_from(const NameSet& leaves, SwitchesByName switches) {
  std::vector<Switch> reached;
  NameSet seen = leaves;
  std::vector<std::string> waiting(leaves.begin(), leaves.end());
  while (!waiting.empty()) {
    Switch& one = reached.emplace_back(std::move(switches[waiting.back()]));
    one.name = std::move(waiting.back());
    waiting.pop_back();
    for (const std::string& parent : one.parents) {
      if (seen.insert(parent).second) waiting.push_back(parent);
    }
  }
  std::ranges::sort(reached, host_order, &Switch::name);
  return reached;
}

/// Sets of switches that cables join.
class Components {
 public:
  explicit Components(std::size_t count) : above_(count) {
    std::iota(above_.begin(), above_.end(), 0);
  }
  std::size_t of(std::size_t one) {
    while (above_[one] != one) one = above_[one] = above_[above_[one]];
    return one;
  }
  void join(std::size_t first, std::size_t second) { above_[of(first)] = of(second); }

 private:
  std::vector<std::size_t> above_;
};

using Indices = std::vector<std::size_t>;

/// Each switch is one layer above its highest child. Those in a loop are in no layer.
std::vector<Indices> layers_of(const std::vector<Indices>& parents,
                               const std::vector<Indices>& children) {
  Indices children_left;
  Indices layer;
  for (std::size_t one = 0; one < children.size(); ++one) {
    children_left.push_back(children[one].size());
    if (children[one].empty()) layer.push_back(one);
  }
  std::vector<Indices> layers;
  while (!layer.empty()) {
    layers.push_back(std::move(layer));
    layer.clear();
    for (const std::size_t one : layers.back()) {
      for (const std::size_t parent : parents[one]) {
        if (--children_left[parent] == 0) layer.push_back(parent);
      }
    }
  }
  return layers;
}

}  // namespace

Topology place_in(const Topology& fabric, std::vector<Attachment> job,
                  const Properties& node_names) {
  const LeafIndex index(fabric, job);
  SwitchesByName switches = switches_by_name(fabric);
  NameSet placed_hosts;
  for (Attachment& attachment : job) {
    const NameSet leaves = index.leaves_of(attachment, node_names);
    attachment.leaf.reset();
    if (leaves.empty()) continue;
    const std::string name = list_of(leaves);
    if (!switches.contains(name)) switches[name] = joined(leaves, switches);
    attachment.leaf = name;
    placed_hosts.insert(attachment.host);
  }
  Topology placed;
  placed.source = fabric.source;
  placed.switches = switches_from(leaves_in(job), std::move(switches));
  for (const Attachment& attachment : job) {
    const bool is_new = placed_hosts.insert(attachment.host).second;
    if (is_new) placed.missing_hosts.push_back(attachment.host);
  }
  std::ranges::sort(placed.missing_hosts, host_order);
  placed.attachments = std::move(job);
  return placed;
}

std::map<std::string, std::vector<std::string>> groups_above(const Topology& topology) {
  const NameSet leaves = leaves_in(topology.attachments);
  const std::vector<Switch> switches = switches_from(leaves, switches_by_name(topology));
  std::unordered_map<std::string, std::size_t> index_of;
  for (const Switch& one : switches) index_of.emplace(one.name, index_of.size());
  std::vector<Indices> parents(switches.size());
  std::vector<Indices> children(switches.size());
  for (std::size_t one = 0; one < switches.size(); ++one) {
    for (const std::string& parent : switches[one].parents) {
      parents[one].push_back(index_of.at(parent));
      children[index_of.at(parent)].push_back(one);
    }
  }

  std::map<std::string, std::vector<std::string>> groups;
  for (const std::string& leaf : leaves) groups[leaf] = {leaf};
  Components components(switches.size());
  for (const Indices& layer : layers_of(parents, children)) {
    for (const std::size_t one : layer) {
      for (const std::size_t child : children[one]) components.join(child, one);
    }
    std::map<std::size_t, NameSet> tops;
    for (const std::size_t one : layer) tops[components.of(one)].insert(switches[one].name);
    std::map<std::size_t, NameSet> members;
    for (const std::string& leaf : leaves) members[components.of(index_of.at(leaf))].insert(leaf);
    for (const auto& [component, names] : tops) {
      if (members[component].size() == leaves.size()) continue;
      const std::string name = list_of(names);
      for (const std::string& leaf : members[component]) {
        if (leaf != name) groups[leaf].push_back(name);
      }
    }
  }
  return groups;
}

}  // namespace collbench
