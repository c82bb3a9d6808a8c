#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectives/diagnose/blame/cover.hpp"
#include "collectives/results/topology.hpp"

namespace collbench {

using Index = std::uint32_t;
inline constexpr Index kEveryRail = UINT32_MAX;

/// The end of a path: an adapter with the ranks that use it, or one rank for paths inside a host.
struct PathEnd {
  Index host = 0;
  Index rail = 0;
  std::vector<int> ranks;  // empty in logs
  std::optional<std::string> adapter;
  std::vector<Index> groups;  // its leaf, then its pod, and so on; empty where that is unknown
};

struct FabricHost {
  std::string name;
  std::vector<Index> ports;  // of each rank in turn, so a shared one comes several times
  bool has_several_ports = false;
};

/// The ports under one leaf, or under one switch of a higher layer.
struct SwitchGroup {
  std::string name;
  std::optional<int> uplinks;
  std::vector<Index> ports;
  bool spans_rails = false;  // Slurm has one name for the leaves of all the rails of a rack
};

/// From the narrowest to the widest.
enum class PartKind : std::uint8_t {
  link,  // all that is particular to two ports
  port,
  host,
  uplinks,  // of a group
  leaf,     // the whole switch
  rail,
  spines,      // all that lies between leaves
  everything,  // for timings, this is noise
  congestion,  // on the uplinks of a group, or anywhere
};

struct Part {
  PartKind kind = PartKind::everything;
  Index index = 0;           // of the port, host or group; for a link, its lower port
  Index other = kEveryRail;  // a link's higher port; for switches, the one rail that is meant

  auto operator<=>(const Part&) const = default;
  bool is_of_a_host() const { return kind == PartKind::port || kind == PartKind::host; }
  bool is_a_switch() const { return kind == PartKind::uplinks || kind == PartKind::leaf; }
  bool is_a_layer() const { return kind >= PartKind::rail; }
};

struct Path {
  Index from = 0;
  Index to = 0;
  Index rail = 0;
  bool is_crowded = false;  // other pairs may have used the same uplinks at the time
};

/// The parts of a cluster, and which of them a path crosses.
class Fabric {
 public:
  Fabric(const Topology& topology, bool inside_hosts);

  std::optional<Index> find_port(const std::string& host, std::optional<int> rank) const;
  /// Adds the port if it is new.
  Index port_of(const std::string& host, std::optional<int> rank);
  /// Puts these ports, and no others, under each leaf.
  void infer_leaves(const std::vector<std::vector<Index>>& leaves);
  void move_port(Index port, std::vector<Index> to_groups);

  Path path(Index from, Index to) const {
    return {from, to, inside_hosts ? 0 : std::max(ports[from].rail, ports[to].rail)};
  }
  /// How many layers of switches the path goes up: 0 inside a leaf.
  std::size_t distance(Index from, Index to) const;
  /// What gets paired: the host, or the port itself for paths inside a host.
  Index site_of(Index port) const { return inside_hosts ? port : ports[port].host; }
  /// Whether the topology says which switch it is under.
  bool is_placed(Index port) const {
    return inside_hosts ||
           (is_inferred ? has_one_leaf_ && groups.empty() : !ports[port].groups.empty());
  }
  std::vector<std::string> hosts_of(const std::vector<Index>& some_ports) const;

  /// Calls `visit(part, way)`. A part that has no direction is crossed outward.
  void for_each_part(const Path& path, const auto& visit) const {
    const auto [low, high] = std::minmax(path.from, path.to);
    visit(Part{PartKind::link, low, high}, path.from == low ? kOut : kIn);
    const std::size_t layers = distance(path.from, path.to);
    for (const Ways way : {kOut, kIn}) {
      const Index index = way == kOut ? path.from : path.to;
      const PathEnd& port = ports[index];
      if (hosts[port.host].has_several_ports) visit(Part{PartKind::port, index}, way);
      if (!inside_hosts || (way == kOut && hosts.size() > 1)) {
        visit(Part{PartKind::host, port.host}, way);
      }
      const auto visit_switch = [&](PartKind kind, Index group, Ways crossed) {
        visit(Part{kind, group}, crossed);
        if (groups[group].spans_rails) visit(Part{kind, group, path.rail}, crossed);
      };
      for (std::size_t layer = 0; layer < std::min(layers, port.groups.size()); ++layer) {
        visit_switch(PartKind::uplinks, port.groups[layer], way);
        if (path.is_crowded) visit(Part{PartKind::congestion, port.groups[layer] + 1}, way);
      }
      if (!is_inferred && !port.groups.empty() && (layers > 0 || way == kOut)) {
        visit_switch(PartKind::leaf, port.groups[0], kOut);
      }
    }
    if (rails > 1) visit(Part{PartKind::rail, 0, path.rail}, kOut);
    // Between two inferred groups, the smaller one's uplinks stand for the spines.
    if (layers > 0 && (!is_inferred || groups.size() > 2)) {
      visit(Part{PartKind::spines}, kOut);
      if (rails > 1) visit(Part{PartKind::spines, 0, path.rail}, kOut);
    }
    visit(Part{PartKind::everything}, kOut);
    if (path.is_crowded) visit(Part{PartKind::congestion}, kOut);
  }

  bool crosses(const Path& path, const Part& part, Ways ways = kBothWays) const;

  bool inside_hosts;
  bool is_inferred = true;  // no topology names two leaves, so any groups come from the probes
  Index rails = 1;
  std::vector<FabricHost> hosts;
  std::vector<PathEnd> ports;
  std::vector<SwitchGroup> groups;

 private:
  Index add_port(const Attachment& attachment);
  void list_members();

  bool has_one_leaf_ = false;  // by the topology
  std::map<std::string, Index, std::less<>> host_named_;
  std::map<std::pair<Index, std::optional<int>>, Index> port_at_;  // by host and rank
};

}  // namespace collbench
