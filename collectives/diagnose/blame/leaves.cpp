#include "collectives/diagnose/blame/leaves.hpp"

#include <functional>
#include <numeric>

#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

/// A link at its best, as a share of the full speed of its rail. 0 if it never worked.
struct Edge {
  Index low;
  Index high;
  Index rail;
  double share;
};

/// The full speed is what a quarter of the ports reach with their best partner.
std::vector<Edge> edges_of(const Fabric& fabric, std::span<const Sample> samples) {
  std::vector<Edge> edges;
  std::vector<double> best(fabric.ports.size());
  for_each_run(samples, link_of, [&](std::span<const Sample> link) {
    const auto [low, high] = link_of(link[0]);
    Edge& edge = edges.emplace_back(Edge{low, high, link[0].path.rail, 0});
    for (const Sample& sample : link) {
      if (sample.row->status != PairStatus::wrong) edge.share = std::max(edge.share, sample.speed);
    }
    for (const Index end : {low, high}) best[end] = std::max(best[end], edge.share);
  });
  std::vector<std::vector<double>> by_rail(fabric.rails);
  for (Index port = 0; port < best.size(); ++port) {
    if (best[port] > 0) {
      by_rail[fabric.inside_hosts ? 0 : fabric.ports[port].rail].push_back(best[port]);
    }
  }
  std::vector<double> full;
  full.reserve(by_rail.size());
  for (std::vector<double>& speeds : by_rail) {
    full.push_back(upper_quantile(std::move(speeds), 0.75));
  }
  for (Edge& edge : edges) edge.share = edge.share > 0 ? edge.share / full[edge.rail] : 0;
  return edges;
}

/// For each port, its connected component over links at full speed, named by the lowest port in it.
std::vector<Index> components_of(std::size_t ports, std::span<const Edge> edges, double threshold) {
  std::vector<Index> component(ports);
  std::iota(component.begin(), component.end(), 0);
  const auto root = [&](Index port) {
    while (component[port] != port) port = component[port] = component[component[port]];
    return port;
  };
  for (const Edge& edge : edges) {
    if (edge.share < 1 - threshold) continue;
    const auto [low, high] = std::minmax({root(edge.low), root(edge.high)});
    component[high] = low;
  }
  for (Index port = 0; port < ports; ++port) component[port] = root(port);
  return component;
}

/// The leaves of one rail. A port that reaches nobody at full speed is a faulty member of the leaf
/// that it reaches best. It has no leaf if it reaches all as leaves reach each other, or if half
/// of the ports are like it: a fast minority is likelier than so many faults.
std::vector<std::vector<Index>> leaves_among(std::span<const Edge> edges,
                                             const std::vector<Index>& component,
                                             double threshold) {
  std::map<Index, std::vector<Index>> members;
  std::map<Index, std::pair<double, Index>> best;  // by port: its best share, and with whom
  for (const Edge& edge : edges) {
    best[edge.low] = std::max(best[edge.low], {edge.share, edge.high});
    best[edge.high] = std::max(best[edge.high], {edge.share, edge.low});
  }
  for (const auto& [port, partner] : best) {
    if (partner.first >= 1 - threshold) members[component[port]].push_back(port);
  }
  if (members.empty()) return {};
  std::vector<double> between;
  for (const Edge& edge : edges) {
    if (component[edge.low] != component[edge.high] && members.contains(component[edge.low]) &&
        members.contains(component[edge.high])) {
      between.push_back(edge.share);
    }
  }
  const double far_share = upper_median(std::move(between));
  const auto is_isolated = [&](const auto& port) { return port.second.first < 1 - threshold; };
  const auto slow = std::ranges::count_if(
      best, [&](const auto& port) { return is_isolated(port) && port.second.first > 0; });
  const bool is_minority = 2 * slow >= std::ssize(best);
  const auto size_of = [](const auto& leaf) { return leaf.second.size(); };
  const Index largest = std::ranges::max_element(members, {}, size_of)->first;
  for (const auto& entry : best) {
    const auto [share, partner] = entry.second;
    if (!is_isolated(entry) || is_minority ||
        (far_share > 0 && share < (1 + threshold) * far_share)) {
      continue;
    }
    const bool has_leaf = share > 0 && members.contains(component[partner]);
    members[has_leaf ? component[partner] : largest].push_back(entry.first);
  }
  std::vector<std::vector<Index>> leaves;
  leaves.reserve(members.size());
  for (auto& [root, ports] : members) leaves.push_back(std::move(ports));
  return leaves;
}

void infer(Fabric& fabric, std::vector<Edge> edges, const std::vector<Index>& component,
           double threshold) {
  std::ranges::stable_sort(edges, {}, &Edge::rail);
  std::vector<std::vector<Index>> leaves;
  bool is_divided = false;
  for_each_run(std::span(edges), std::mem_fn(&Edge::rail), [&](std::span<const Edge> of_rail) {
    std::vector<Index> leaf_of(component.size());
    Index number = 0;
    for (std::vector<Index>& leaf : leaves_among(of_rail, component, threshold)) {
      ++number;
      for (const Index port : leaf) leaf_of[port] = number;
      leaves.push_back(std::move(leaf));
    }
    is_divided |= std::ranges::any_of(
        of_rail, [&](const Edge& edge) { return leaf_of[edge.low] != leaf_of[edge.high]; });
  });
  std::ranges::stable_sort(leaves, std::greater(), &std::vector<Index>::size);
  if (is_divided) fabric.infer_leaves(leaves);
}

/// A port is under another leaf if it is outside the component of most of its own leaf, was probed
/// with that leaf, and is in the component of most of another.
std::vector<Miscabled> move_miscabled(Fabric& fabric, std::span<const Edge> edges,
                                      const std::vector<Index>& component) {
  using LeafOnRail = std::pair<Index, Index>;
  std::map<LeafOnRail, std::vector<Index>> components;
  for (Index port = 0; port < component.size(); ++port) {
    const PathEnd& at = fabric.ports[port];
    if (!at.groups.empty()) components[{at.groups[0], at.rail}].push_back(component[port]);
  }
  std::map<LeafOnRail, Index> main_component;
  std::map<Index, std::vector<Index>> leaves_in;
  for (auto& [leaf, list] : components) {
    std::ranges::sort(list);
    const Index middle = list[list.size() / 2];
    const auto count = std::ranges::count(list, middle);
    if (count < 2 || 2 * count <= std::ssize(list)) continue;
    leaves_in[main_component[leaf] = middle].push_back(leaf.first);
  }
  std::vector<int> slow_leaf_peers(component.size());
  for (const Edge& edge : edges) {
    if (fabric.distance(edge.low, edge.high) > 0 || component[edge.low] == component[edge.high]) {
      continue;
    }
    ++slow_leaf_peers[edge.low];
    ++slow_leaf_peers[edge.high];
  }
  std::vector<Miscabled> moved;
  for (Index port = 0; port < component.size(); ++port) {
    if (slow_leaf_peers[port] < 2 || !leaves_in.contains(component[port])) continue;
    const Index listed = fabric.ports[port].groups[0];
    const auto own = main_component.find({listed, fabric.ports[port].rail});
    if (own != main_component.end() && own->second != component[port]) {
      moved.push_back({port, listed, leaves_in[component[port]]});
    }
  }
  for (const auto& [port, listed, measured] : moved) {
    const Index peer = fabric.groups[measured[0]].ports[0];
    fabric.move_port(port, measured.size() == 1 ? fabric.ports[peer].groups : std::vector<Index>());
  }
  return moved;
}

}  // namespace

std::vector<Miscabled> measure_leaves(Fabric& fabric, std::span<const Sample> samples,
                                      double threshold) {
  if (fabric.inside_hosts && fabric.hosts.size() > 1) return {};
  std::vector<Edge> edges = edges_of(fabric, samples);
  const std::vector<Index> component = components_of(fabric.ports.size(), edges, threshold);
  if (!fabric.is_inferred) return move_miscabled(fabric, edges, component);
  infer(fabric, std::move(edges), component, threshold);
  return {};
}

}  // namespace collbench
