#include "collectives/diagnose/topology/slurm_address.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "collectives/core/errors.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

using Parts = std::vector<std::string_view>;
using Names = std::vector<std::string>;

constexpr std::size_t kMostSwitchesInALevel = 4096;

/// 0 for a pattern that is not of a tree or of blocks.
std::size_t levels_in(std::string_view pattern) {
  Parts words = split(pattern, '.');
  if (words.back() != "node") return 0;
  words.pop_back();
  const auto is_level = [](std::string_view word) { return word == "switch" || word == "block"; };
  return std::ranges::all_of(words, is_level) ? words.size() : 0;
}

/// The node's name may have dots too. It starts as the host's name does, or else is the last part.
Parts without_node(Parts parts, std::string_view host, std::size_t levels) {
  const std::string short_host = lowercase(host.substr(0, host.find('.')));
  std::size_t node = levels;
  while (node + 1 < parts.size() && lowercase(parts[node]) != short_host) ++node;
  parts.resize(std::min(node, parts.size() - 1));
  return parts;
}

/// "switch.2.1.switch.1.4": a part that starts with a number continues the name before it.
Names with_numbers_joined(const Parts& parts) {
  Names names;
  for (const std::string_view part : parts) {
    if (!names.empty() && part.find_first_of("0123456789[") == 0) {
      names.back() += fmt::format(".{}", part);
    } else {
      names.emplace_back(part);
    }
  }
  return names;
}

/// "spine1.example.leaf2.example": names of one length, with the same first or last part.
Names cut_evenly(std::span<const std::string_view> parts, std::size_t levels) {
  if (parts.empty() || parts.size() % levels != 0) return {};
  const std::size_t length = parts.size() / levels;
  Names names;
  for (std::size_t first = 0; first < parts.size(); first += length) {
    const auto name = parts.subspan(first, length);
    if (name.front() != parts.front() && name.back() != parts.back()) return {};
    names.push_back(fmt::format("{}", fmt::join(name, ".")));
  }
  return names;
}

/// The host list of each level, from the top. Dots separate levels, and may be in names as well.
Names levels_of(const SlurmAddress& address) {
  const std::size_t levels = levels_in(address.pattern);
  if (levels == 0) return {};
  const Parts parts =
      without_node(split_outside_brackets(address.address, '.'), address.host, levels);
  if (parts.size() == levels) return {parts.begin(), parts.end()};
  Names names = with_numbers_joined(parts);
  return names.size() == levels ? names : cut_evenly(parts, levels);
}

/// The switches of each level that has some, from the top; none if a list is not valid.
std::vector<Names> expanded(const Names& levels) {
  std::vector<Names> switches;
  try {
    for (const std::string& level : levels) {
      Names names = expand_host_list(level, kMostSwitchesInALevel);
      if (!names.empty()) switches.push_back(std::move(names));
    }
  } catch (const UsageError&) {
    return {};
  }
  return switches;
}

}  // namespace

Topology topology_from_slurm(std::span<const SlurmAddress> addresses) {
  Topology topology;
  topology.source = "SLURM_TOPOLOGY_ADDR";
  std::map<std::string, std::set<std::string>> parents;
  std::map<Names, Names> leaves_by_levels;
  std::set<std::string_view> hosts;
  for (const SlurmAddress& address : addresses) {
    if (hosts.contains(address.host)) continue;
    const auto [known, is_new] = leaves_by_levels.try_emplace(levels_of(address));
    Names& leaves = known->second;
    if (is_new) {
      for (Names& level : expanded(known->first)) {
        for (const std::string& name : level) parents[name].insert(leaves.begin(), leaves.end());
        leaves = std::move(level);
      }
    }
    for (const std::string& leaf : leaves) {
      topology.attachments.push_back({address.host, {}, {}, {}, leaf});
      hosts.insert(address.host);
    }
  }
  for (const auto& [name, above] : parents) {
    topology.switches.push_back({name, {above.begin(), above.end()}, {}});
    std::ranges::sort(topology.switches.back().parents, host_order);
  }
  std::ranges::sort(topology.switches, host_order, &Switch::name);
  return topology;
}

}  // namespace collbench
