#include "collectives/diagnose/plan/screening.hpp"

#include <numeric>

#include "collectives/core/append.hpp"

namespace collbench {
namespace {

constexpr std::size_t kPartnersOfARack = 3;

/// Hosts that have the same leaf on every rail.
struct Rack {
  std::vector<Index> pods;  // the groups above its leaf, the widest first
  std::vector<Index> hosts;
};

/// Those of one pod are together, and in order of size, so that neighbours can load each other.
std::vector<Rack> racks_of(const Fabric& fabric) {
  std::map<std::vector<std::vector<Index>>, std::vector<Index>> by_leaves;
  for (Index host = 0; host < fabric.hosts.size(); ++host) {
    std::vector<std::vector<Index>> groups;
    for (const Index port : fabric.hosts[host].ports) groups.push_back(fabric.ports[port].groups);
    by_leaves[groups].push_back(host);
  }
  std::vector<Rack> racks;
  for (auto& [groups, hosts] : by_leaves) {
    Rack& rack = racks.emplace_back(Rack{{groups[0].rbegin(), groups[0].rend()}, std::move(hosts)});
    if (!rack.pods.empty()) rack.pods.pop_back();
  }
  std::ranges::stable_sort(
      racks, {}, [](const Rack& rack) { return std::pair(rack.pods, rack.hosts.size()); });
  return racks;
}

/// Neighbours in turns 0 and 1, and racks that are `stride` apart in turn 2.
std::vector<std::pair<std::size_t, std::size_t>> rack_pairs(std::size_t count, std::size_t turn,
                                                            std::size_t stride) {
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  std::vector<bool> is_taken(count);
  for (std::size_t step = 0; step < count; ++step) {
    const std::size_t first = (step + turn % 2) % count;
    const std::size_t second = (first + (turn < 2 || count == 2 ? 1 : stride)) % count;
    if (first == second || is_taken[first] || is_taken[second]) continue;
    is_taken[first] = is_taken[second] = true;
    pairs.emplace_back(first, second);
  }
  return pairs;
}

/// Each rack's hosts meet each other, but for one that meets a host of another rack.
Round quiet_round(std::span<const Rack> racks, std::size_t turn) {
  std::vector<std::vector<Pairing>> insides;
  for (const Rack& rack : racks) insides.push_back(round_robin(rack.hosts, turn + 1));
  const auto take_host = [&](std::size_t rack) {
    std::set<Index> idle(racks[rack].hosts.begin(), racks[rack].hosts.end());
    std::vector<Pairing>& inside = insides[rack];
    if (idle.size() % 2 == 0) inside.erase(inside.begin() + std::ptrdiff_t(turn % inside.size()));
    for (const Pairing& pairing : inside) {
      idle.erase(pairing.first);
      idle.erase(pairing.second);
    }
    return turn % 2 == 0 ? *idle.begin() : *idle.rbegin();
  };
  Round round;
  for (const auto& [first, second] : rack_pairs(racks.size(), turn, (racks.size() + 1) / 2)) {
    round.pairings.push_back({take_host(first), take_host(second)});
  }
  for (std::vector<Pairing>& inside : insides) append(round.pairings, std::move(inside));
  return round;
}

Round loaded_round(std::vector<Rack> racks, std::size_t turn, std::mt19937_64& random) {
  for (Rack& rack : racks) std::ranges::shuffle(rack.hosts, random);
  Round round;
  for (const auto& [first, second] : rack_pairs(racks.size(), turn, 2)) {
    const std::vector<Index>& senders = racks[first].hosts;
    const std::vector<Index>& receivers = racks[second].hosts;
    for (std::size_t i = 0; i < std::min(senders.size(), receivers.size()); ++i) {
      round.pairings.push_back({senders[i], receivers[i], {}, ProbeLoad::leaves});
    }
  }
  return round;
}

}  // namespace

std::size_t round_robin_length(std::size_t site_count) {
  return site_count < 2 ? 0 : site_count - 1 + site_count % 2;
}

/// Sites whose places add up to `index` meet. With an even count the last one stands apart, and
/// takes the one that would have met itself.
std::vector<Pairing> round_robin(std::span<const Index> sites, std::size_t index) {
  const std::size_t circle = round_robin_length(sites.size());
  std::vector<Pairing> pairings;
  for (std::size_t place = 0; place < circle; ++place) {
    const std::size_t partner = (index + circle - place) % circle;
    if (place < partner) pairings.push_back({sites[place], sites[partner]});
    if (place == partner && circle < sites.size()) {
      pairings.push_back({sites[place], sites[circle]});
    }
  }
  return pairings;
}

std::vector<Round> neighbour_rounds(std::size_t site_count) {
  std::vector<Round> rounds(2);
  for (Index site = 0; site + 1 < site_count; ++site) {
    rounds[site % 2].pairings.push_back({site, site + 1});
  }
  return rounds;
}

std::vector<Round> leaf_rounds(const Fabric& fabric, std::size_t load_cycles,
                               std::mt19937_64& random) {
  const std::vector<Rack> racks = racks_of(fabric);
  std::vector<Round> rounds(1);
  for (const Rack& rack : racks) append(rounds[0].pairings, round_robin(rack.hosts, 0));
  for (std::size_t turn = 0; turn < kPartnersOfARack; ++turn) {
    rounds.push_back(quiet_round(racks, turn));
  }
  for (std::size_t turn = 0; turn < load_cycles * kPartnersOfARack; ++turn) {
    rounds.push_back(loaded_round(racks, turn % kPartnersOfARack, random));
  }
  return rounds;
}

Round bisection_round(std::size_t host_count, std::mt19937_64& random) {
  std::vector<Index> hosts(host_count);
  std::iota(hosts.begin(), hosts.end(), 0);
  std::ranges::shuffle(hosts, random);
  Round round;
  for (std::size_t i = 0; i + 1 < host_count; i += 2) {
    round.pairings.push_back(
        {hosts[i], hosts[i + 1], {}, ProbeLoad::bisection, /*times_latency=*/i % 10 == 2});
  }
  return round;
}

}  // namespace collbench
