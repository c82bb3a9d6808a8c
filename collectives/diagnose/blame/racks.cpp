#include "collectives/diagnose/blame/racks.hpp"
#include "collectives/core/statistics.hpp"

#include <algorithm>
#include <numeric>

namespace collbench {
namespace {

/// What a healthy site reaches with its best partner, as long as a quarter of them are healthy.
double top_speed(std::size_t site_count, std::span<const Edge> edges) {
  std::vector<double> best(site_count);
  for (const Edge& edge : edges) {
    best[edge.low] = std::max(best[edge.low], edge.gbytes_s);
    best[edge.high] = std::max(best[edge.high], edge.gbytes_s);
  }
  std::erase(best, 0.0);
  return upper_quantile(std::move(best), 0.75);
}

/// Each group in turn joins the earlier one that it reaches best, if that is fast enough.
bool merge_groups(GroupOfSite& groups, std::span<const Edge> edges, double fast_gbytes_s) {
  std::vector<std::vector<std::pair<std::size_t, double>>> earlier(groups.size());
  for (const Edge& edge : edges) {
    const auto [first, second] = std::minmax(groups[edge.low], groups[edge.high]);
    if (first != second) earlier[second].emplace_back(first, edge.gbytes_s);
  }
  GroupOfSite joined(groups.size());
  bool merged = false;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    std::map<std::size_t, std::vector<double>> speeds;
    for (const auto& [other, gbytes_s] : earlier[group]) speeds[joined[other]].push_back(gbytes_s);
    joined[group] = group;
    double best = fast_gbytes_s;
    for (auto& [other, values] : speeds) {
      const double gbytes_s = upper_median(std::move(values));
      if (gbytes_s < best) continue;
      best = gbytes_s;
      joined[group] = other;
      merged = true;
    }
  }
  for (std::size_t& group : groups) group = joined[group];
  return merged;
}

}  // namespace

Blocks blocks_of(std::span<const Edge> edges, const GroupOfSite& groups) {
  Blocks blocks;
  for (const Edge& edge : edges) {
    blocks[std::minmax(groups[edge.low], groups[edge.high])].push_back(edge.gbytes_s);
  }
  return blocks;
}

GroupOfSite fast_groups(std::size_t site_count, std::span<const Edge> edges, double threshold) {
  GroupOfSite groups(site_count);
  std::iota(groups.begin(), groups.end(), 0);
  const double fast_gbytes_s = (1 - threshold) * top_speed(site_count, edges);
  while (merge_groups(groups, edges, fast_gbytes_s)) {
  }
  return groups;
}

}  // namespace collbench
