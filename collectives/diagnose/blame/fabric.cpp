#include "collectives/diagnose/blame/fabric.hpp"

#include <set>

#include "collectives/core/host_list.hpp"
#include "collectives/diagnose/topology/placement.hpp"

namespace collbench {

Fabric::Fabric(const Topology& topology, bool inside) : inside_hosts(inside) {
  const auto above = groups_above(topology);
  std::set<std::string> leaves;
  for (const Attachment& attachment : topology.attachments) {
    if (attachment.leaf) leaves.insert(*attachment.leaf);
  }
  is_inferred = inside_hosts || topology.source == kInferredTopology || leaves.size() < 2;
  has_one_leaf_ =
      leaves.size() == 1 && topology.missing_hosts.empty() && topology.source != kInferredTopology;

  std::map<std::string, Index> group_named;
  for (const Attachment& attachment : topology.attachments) {
    PathEnd& port = ports[add_port(attachment)];
    if (is_inferred || !attachment.leaf || !port.groups.empty()) continue;
    const auto chain = above.find(*attachment.leaf);
    for (const auto& name : chain == above.end() ? std::vector{*attachment.leaf} : chain->second) {
      const auto [entry, is_new] = group_named.try_emplace(name, groups.size());
      if (is_new) groups.push_back({name});
      port.groups.push_back(entry->second);
    }
  }
  for (const Switch& one : topology.switches) {
    if (group_named.contains(one.name)) groups[group_named[one.name]].uplinks = one.uplinks;
  }
  list_members();
}

Index Fabric::add_port(const Attachment& attachment) {
  const auto [entry, is_new] = host_named_.try_emplace(attachment.host, hosts.size());
  if (is_new) hosts.push_back({attachment.host});
  std::vector<Index>& siblings = hosts[entry->second].ports;
  const auto shared = std::ranges::find_if(siblings, [&](Index sibling) {
    return !inside_hosts && attachment.adapter && ports[sibling].adapter == attachment.adapter;
  });
  const Index index = shared == siblings.end() ? static_cast<Index>(ports.size()) : *shared;
  if (index == ports.size()) {
    ports.push_back({entry->second, static_cast<Index>(siblings.size())});
    if (!inside_hosts) ports.back().adapter = attachment.adapter;
    if (!inside_hosts) rails = std::max(rails, ports.back().rail + 1);
  }
  siblings.push_back(index);
  hosts[entry->second].has_several_ports |= index != siblings.front();
  if (attachment.rank) ports[index].ranks.push_back(*attachment.rank);
  return port_at_[{entry->second, attachment.rank}] = index;
}

std::optional<Index> Fabric::find_port(const std::string& host, std::optional<int> rank) const {
  const auto known = host_named_.find(host);
  if (known == host_named_.end()) return std::nullopt;
  if (!rank) return hosts[known->second].ports.front();
  const auto port = port_at_.find({known->second, rank});
  return port == port_at_.end() ? std::nullopt : std::optional(port->second);
}

Index Fabric::port_of(const std::string& host, std::optional<int> rank) {
  const std::optional<Index> known = find_port(host, rank);
  return known ? *known : add_port({host, rank});
}

void Fabric::list_members() {
  for (SwitchGroup& group : groups) group.ports.clear();
  for (Index index = 0; index < ports.size(); ++index) {
    for (const Index at : ports[index].groups) {
      SwitchGroup& group = groups[at];
      group.ports.push_back(index);
      group.spans_rails |= !inside_hosts && ports[group.ports[0]].rail != ports[index].rail;
    }
  }
}

/// Leaves of several rails that have the same hosts become one group, as in Slurm's topology.
void Fabric::infer_leaves(const std::vector<std::vector<Index>>& leaves) {
  std::map<std::string, Index> group_named;
  for (const std::vector<Index>& leaf : leaves) {
    std::vector<std::string> members = hosts_of(leaf);
    if (inside_hosts) {
      members.clear();
      for (const Index port : leaf) {
        members.push_back("rank" + std::to_string(ports[port].ranks[0]));
      }
    }
    const auto [entry, is_new] = group_named.try_emplace(host_list(members), groups.size());
    if (is_new) groups.push_back({entry->first});
    for (const Index port : leaf) ports[port].groups = {entry->second};
  }
  list_members();
}

void Fabric::move_port(Index port, std::vector<Index> to_groups) {
  ports[port].groups = std::move(to_groups);
  list_members();
}

std::size_t Fabric::distance(Index from, Index to) const {
  const std::vector<Index>& first = ports[from].groups;
  const std::vector<Index>& second = ports[to].groups;
  if (first.empty() || second.empty()) return groups.empty() ? 0 : 1;
  return static_cast<std::size_t>(std::ranges::find_first_of(first, second) - first.begin());
}

std::vector<std::string> Fabric::hosts_of(const std::vector<Index>& some_ports) const {
  std::set<std::string, decltype(&host_order)> names(host_order);
  for (const Index port : some_ports) names.insert(hosts[ports[port].host].name);
  return {names.begin(), names.end()};
}

bool Fabric::crosses(const Path& path, const Part& part, Ways ways) const {
  bool found = false;
  for_each_part(path, [&](const Part& on, Ways way) { found |= on == part && (way & ways) != 0; });
  return found;
}

}  // namespace collbench
