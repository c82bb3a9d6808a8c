#include "collectives/diagnose/blame/fabric.hpp"

#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/diagnose/blame/racks.hpp"
#include "collectives/diagnose/blame/threshold.hpp"

namespace collbench {
namespace {

/// Fewer slow pairs between two groups may be bad links rather than a tier.
constexpr std::size_t kPairsOfATier = 3;

std::map<int, double> find_slow_rails(std::size_t site_count, std::span<const Channel> channels,
                                      double threshold) {
  if (site_count < 3) return {};  // between two hosts, a slow rail is a slow link
  std::map<int, std::vector<double>> speeds;
  for (const Channel& channel : channels) {
    if (const auto rail = channel.evidence->rail; rail && channel.gbytes_s > 0) {
      speeds[*rail].push_back(channel.gbytes_s);
    }
  }
  std::map<int, double> shares;
  std::vector<double> tops;
  tops.reserve(speeds.size());
  for (auto& [rail, values] : speeds) {
    tops.push_back(shares[rail] = upper_quantile(std::move(values), 0.8));
  }
  const double usual = upper_median(std::move(tops));
  for (auto& [rail, share] : shares) share /= usual;
  std::erase_if(shares, [&](const auto& rail) { return rail.second >= 1 - threshold; });
  return shares;
}

class Survey {
 public:
  Survey(std::size_t site_count, std::span<Channel> channels, double threshold)
      : channels_(channels), threshold_(threshold) {
    fabric_.slow_rails = find_slow_rails(site_count, channels, threshold);
    for_each_run(channels, site_pair, [&](std::span<const Channel> pair) { add_edge(pair); });
    regroup(fast_groups(site_count, edges_, threshold));
    for (SiteIndex site = 0; site < site_count; ++site) fabric_.sound.push_back(in_rack(site));
    dissolve_false_racks();
    find_tiers();
    if (fabric_.tiers) {
      place_strays(*fabric_.tiers);
    } else {
      find_fast_minority();
    }
    set_expectations();
  }

  Fabric take() && { return std::move(fabric_); }

 private:
  double rail_share(const Channel& channel) const {
    const auto rail = fabric_.slow_rails.find(channel.evidence->rail.value_or(-1));
    return rail == fabric_.slow_rails.end() ? 1 : rail->second;
  }

  bool in_rack(SiteIndex site) const { return group_sizes_[groups_[site]] > 1; }
  bool joins_racks(std::pair<std::size_t, std::size_t> groups) const {
    return groups.first != groups.second && group_sizes_[groups.first] > 1 &&
           group_sizes_[groups.second] > 1;
  }
  std::pair<std::size_t, std::size_t> block_of(const Channel& channel) const {
    return std::minmax(groups_[channel.from], groups_[channel.to]);
  }

  /// A pair is as fast as the usual rail of its slower direction.
  void add_edge(std::span<const Channel> pair) {
    std::array<std::vector<double>, 2> directions;
    for (const Channel& channel : pair) {
      if (channel.gbytes_s == 0) continue;
      directions[channel.from < channel.to ? 0 : 1].push_back(channel.gbytes_s /
                                                              rail_share(channel));
    }
    const double out = upper_median(std::move(directions[0]));
    const double back = upper_median(std::move(directions[1]));
    const double gbytes_s = out > 0 && back > 0 ? std::min(out, back) : out + back;
    if (gbytes_s > 0) edges_.push_back({pair[0].low(), pair[0].high(), gbytes_s});
  }

  void regroup(GroupOfSite groups) {
    groups_ = std::move(groups);
    group_sizes_.assign(2 * groups_.size(), 0);
    for (const std::size_t group : groups_) ++group_sizes_[group];
    blocks_ = blocks_of(edges_, groups_);
  }

  /// Two slowish hosts may reach each other well by luck. A rack is clearly faster inside.
  void dissolve_false_racks() {
    std::map<std::size_t, std::vector<double>> outward;
    for (const auto& [groups, speeds] : blocks_) {
      if (!joins_racks(groups) || speeds.size() < kPairsOfATier) continue;
      outward[groups.first].push_back(upper_median(speeds));
      outward[groups.second].push_back(upper_median(speeds));
    }
    std::vector<bool> is_false(groups_.size());
    for (const auto& [group, speeds] : outward) {
      const double inside = upper_median(blocks_[{group, group}]);
      is_false[group] = upper_median(speeds) > (1 - threshold_ / 2) * inside;
    }
    GroupOfSite groups = groups_;
    for (SiteIndex site = 0; site < groups.size(); ++site) {
      if (is_false[groups[site]]) groups[site] = groups.size() + site;
    }
    if (groups != groups_) regroup(std::move(groups));
  }

  void find_tiers() {
    std::vector<double> near, far, deviations;
    std::map<std::size_t, Rack> racks;
    for (const auto& [groups, speeds] : blocks_) {
      if (groups.first == groups.second) append(near, speeds);
      if (!joins_racks(groups) || speeds.size() < kPairsOfATier) continue;
      const double middle = far.emplace_back(block_speeds_[groups] = upper_median(speeds));
      for (const double gbytes_s : speeds) deviations.push_back(std::abs(gbytes_s - middle));
      for (const std::size_t group : {groups.first, groups.second}) {
        racks[group].best_far_gbytes_s = std::max(racks[group].best_far_gbytes_s, middle);
      }
    }
    // Among many noisy pairs the luckiest look like racks, but stay within four deviations.
    constexpr double kFourDeviations = 4 * 1.4826;
    Tiers tiers{.far_gbytes_s = upper_median(far)};
    const double gap = upper_median(near) - tiers.far_gbytes_s;
    if (far.empty() || gap <= kFourDeviations * upper_median(deviations)) return;
    for (SiteIndex site = 0; site < groups_.size(); ++site) {
      if (in_rack(site)) racks[groups_[site]].sites.push_back(site);
    }
    for (auto& [group, rack] : racks) tiers.racks.push_back(std::move(rack));
    fabric_.tiers = std::move(tiers);
  }

  /// Whether most pairs outside the groups have this speed, and no one slow site explains them.
  bool rest_agrees_on(double gbytes_s) const {
    std::size_t rest = 0;
    std::size_t agreeing = 0;
    std::vector<std::size_t> agreeing_at(groups_.size());
    for (const Edge& edge : edges_) {
      if (groups_[edge.low] == groups_[edge.high]) continue;
      ++rest;
      if (std::abs(edge.gbytes_s - gbytes_s) >= threshold_ * gbytes_s) continue;
      ++agreeing;
      ++agreeing_at[edge.low];
      ++agreeing_at[edge.high];
    }
    return 3 * agreeing > 2 * rest && std::ranges::max(agreeing_at) < agreeing;
  }

  /// A few hosts on a better path are likelier than most hosts failing by the same amount.
  void find_fast_minority() {
    std::vector<double> fast, rest;
    std::vector<bool> measured(groups_.size());
    for (const Edge& edge : edges_) {
      (groups_[edge.low] == groups_[edge.high] ? fast : rest).push_back(edge.gbytes_s);
      measured[edge.low] = measured[edge.high] = true;
    }
    FastMinority minority{.gbytes_s = upper_median(std::move(fast))};
    for (SiteIndex site = 0; site < groups_.size(); ++site) {
      if (in_rack(site)) minority.sites.push_back(site);
    }
    const double usual = upper_median(std::move(rest));
    if (2 * std::ssize(minority.sites) > std::ranges::count(measured, true) ||
        usual >= (1 - threshold_) * minority.gbytes_s || !rest_agrees_on(usual)) {
      return;
    }
    fabric_.sound = std::move(measured);
    fabric_.fast_minority = std::move(minority);
  }

  bool is_enclosed(SiteIndex site) const {
    SiteIndex before = site;
    SiteIndex after = site;
    while (before > 0 && !in_rack(before)) --before;
    while (after + 1 < groups_.size() && !in_rack(after)) ++after;
    return in_rack(before) && groups_[before] == groups_[after];
  }

  /// The extremes of several noisy figures get more room than their middle.
  bool are_all_about(const std::vector<double>& speeds, double gbytes_s) const {
    return std::ranges::max(speeds) < (1 + threshold_) * gbytes_s &&
           upper_median(speeds) > (1 - 0.7 * threshold_) * gbytes_s &&
           std::ranges::min(speeds) > (1 - 1.5 * threshold_) * gbytes_s;
  }

  /// A site outside every rack is either a slow member of one, or alone in its own.
  void place_strays(Tiers& tiers) {
    std::map<SiteIndex, std::map<std::size_t, std::vector<double>>> speeds_to_racks;
    for (const Edge& edge : edges_) {
      if (in_rack(edge.low) == in_rack(edge.high)) continue;
      const auto [stray, member] =
          in_rack(edge.low) ? std::pair(edge.high, edge.low) : std::pair(edge.low, edge.high);
      speeds_to_racks[stray][groups_[member]].push_back(edge.gbytes_s);
    }
    for (const auto& [stray, racks] : speeds_to_racks) {
      std::vector<double> speeds;
      for (const auto& [group, values] : racks) speeds.push_back(upper_median(values));
      const double best = std::ranges::max(speeds);
      if (!is_enclosed(stray) && are_all_about(speeds, tiers.far_gbytes_s)) {
        tiers.loners.push_back(stray);
        continue;
      }
      for (const auto& [group, values] : racks) {
        if (upper_median(values) >= (1 - threshold_ / 2) * best) homes_.emplace(stray, group);
      }
    }
  }

  bool is_far(const Channel& channel) const {
    return fabric_.tiers && groups_[channel.from] != groups_[channel.to] &&
           !homes_.contains({channel.from, groups_[channel.to]}) &&
           !homes_.contains({channel.to, groups_[channel.from]});
  }

  void set_expectations() {
    std::vector<double> all, near, shares;
    std::array<std::vector<double>, 2> latencies;
    for (Channel& channel : channels_) {
      channel.far = is_far(channel);
      channel.unbridged =
          joins_racks(block_of(channel)) && !block_speeds_.contains(block_of(channel));
      if (channel.latency_us > 0) latencies[channel.far ? 1 : 0].push_back(channel.latency_us);
      if (channel.gbytes_s == 0) continue;
      all.push_back(channel.first_gbytes_s / rail_share(channel));
      if (!channel.far && !channel.unbridged && fabric_.sound[channel.from] &&
          fabric_.sound[channel.to]) {
        near.push_back(all.back());
      }
    }
    fabric_.near_gbytes_s = upper_median(std::move(near.empty() ? all : near));
    const std::array usual_latencies{upper_median(latencies[0]), upper_median(latencies[1])};
    for (Channel& channel : channels_) {
      channel.expected_gbytes_s = rail_share(channel) * expected_speed(channel);
      channel.expected_latency_us = usual_latencies[channel.far ? 1 : 0];
      if (channel.gbytes_s > 0 && !channel.far) {
        shares.push_back(channel.first_gbytes_s / channel.expected_gbytes_s);
      }
    }
    fabric_.threshold = threshold_above_noise(std::move(shares), threshold_);
  }

  double expected_speed(const Channel& channel) const {
    if (fabric_.fast_minority && groups_[channel.from] == groups_[channel.to]) {
      return fabric_.fast_minority->gbytes_s;
    }
    if (!fabric_.tiers || !channel.far) return fabric_.near_gbytes_s;
    const auto block = block_speeds_.find(block_of(channel));
    return block == block_speeds_.end() ? fabric_.tiers->far_gbytes_s : block->second;
  }

  std::span<Channel> channels_;
  double threshold_;
  Fabric fabric_;
  std::vector<Edge> edges_;
  GroupOfSite groups_;
  std::vector<std::size_t> group_sizes_;
  Blocks blocks_;
  std::map<std::pair<std::size_t, std::size_t>, double> block_speeds_;  // between two racks
  std::set<std::pair<SiteIndex, std::size_t>> homes_;  // a stray site, and a rack that it is near
};

}  // namespace

Fabric survey_fabric(std::size_t site_count, std::span<Channel> channels, double threshold) {
  return Survey(site_count, channels, threshold).take();
}

}  // namespace collbench
