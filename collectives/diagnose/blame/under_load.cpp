#include "collectives/diagnose/blame/under_load.hpp"

#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

/// The flows through a leaf's uplinks, one way, in one round.
struct Load {
  Part uplinks;
  std::size_t distance = 0;
  double flows = 0;  // those that ran, also the ones that are not judged
  std::vector<const Sample*> samples;
  double share = 0;  // of the usual speed, on average
  double variance = 0;
};

std::vector<Load> loads_of(const Assessment& assessment) {
  const Fabric& fabric = assessment.samples.fabric;
  std::map<std::tuple<Part, Ways, int>, Load> by_round;
  for (std::size_t i = 0; const Sample& sample : assessment.samples.all) {
    const bool is_explained = assessment.is_explained[i++];
    if (sample.row->load != ProbeLoad::leaves || sample.speed == 0 || sample.usual == 0) continue;
    const bool is_judged = !is_explained && (sample.share() > 1 - assessment.samples.threshold ||
                                             !sample.lacked_cpu(sample.speed));
    fabric.for_each_part(sample.path, [&](const Part& part, Ways way) {
      const Port& port = fabric.ports[way == kOut ? sample.path.from : sample.path.to];
      if (part.kind != PartKind::uplinks || part.index != port.groups[0]) return;
      Load& load = by_round[{part, way, sample.round()}];
      load.uplinks = part;
      load.distance = std::max(load.distance, fabric.distance(sample.path.from, sample.path.to));
      ++load.flows;
      if (is_judged) load.samples.push_back(&sample);
    });
  }
  std::vector<Load> loads;
  for (auto& [key, load] : by_round) {
    const auto count = static_cast<double>(load.samples.size());
    if (2 * count <= load.flows) continue;
    for (const Sample* sample : load.samples) load.share += sample->share() / count;
    for (const Sample* sample : load.samples) {
      load.variance += std::pow(sample->share() - load.share, 2) / count;
    }
    loads.push_back(std::move(load));
  }
  return loads;
}

/// What other leaves show that a load should reach. One with fewer flows shows only that a leaf
/// can carry its total.
struct Peers {
  double share = 0;
  double variance = 0;  // of one flow
  double flows = 0;
};

Peers peers_of(const Load& own, std::span<const Load* const> others) {
  std::vector<double> shares;
  Peers peers;
  for (const Load* other : others) {
    const bool is_alike = other->distance == own.distance &&
                          (other->uplinks.other == kEveryRail) == (own.uplinks.other == kEveryRail);
    if (!is_alike || 2 * other->flows < own.flows || other->flows > 2 * own.flows) continue;
    shares.push_back(other->share * std::min(1.0, other->flows / own.flows));
    peers.variance += other->variance * other->flows;
    peers.flows += other->flows / 2;  // a flow is in the loads of two leaves
  }
  if (shares.empty()) return {};
  return {upper_median(std::move(shares)), peers.variance / peers.flows / 2, peers.flows};
}

bool touches(const Fabric& fabric, const Load& load, const Part& uplinks) {
  const auto is_through = [&](const Sample* sample) { return fabric.crosses(sample->path, uplinks); };
  return is_through(load.samples.front()) || is_through(load.samples.back());
}

/// Flows that collide are slow together, so the margin for chance is wide.
std::optional<Fault> judge(const Assessment& assessment, std::span<const Load* const> own,
                           std::span<const Load* const> others) {
  constexpr double kStandardErrors = 6;
  const double least_shortfall = std::max(0.2, assessment.samples.threshold);
  Fault fault{Symptom::slow, own[0]->uplinks, kBothWays, Standing::confirmed};
  fault.is_under_load = true;
  std::set<int> bad_rounds;
  double variance = 0;
  for (const Load* load : own) {
    const Peers peers = peers_of(*load, others);
    if (peers.flows == 0) continue;
    const double scale = load->samples[0]->usual * load->flows;
    fault.speed += scale * load->share;
    fault.usual += scale * peers.share;
    variance += scale * scale * peers.variance * (1 / load->flows + 1 / peers.flows);
    append(fault.samples, load->samples);
    if (load->share >= (1 - least_shortfall) * peers.share) continue;
    bad_rounds.insert(load->samples[0]->round());
    append(fault.bad, load->samples);
  }
  const double shortfall = fault.usual - fault.speed;
  if (bad_rounds.size() < 2 ||
      shortfall < std::max(least_shortfall * fault.usual, kStandardErrors * std::sqrt(variance))) {
    return std::nullopt;
  }
  fault.speed /= static_cast<double>(own.size());
  fault.usual /= static_cast<double>(own.size());
  return fault;
}

}  // namespace

/// The slowest first: the leaves that it sent to were slowed by it.
std::vector<Fault> slow_under_load(const Assessment& assessment) {
  constexpr std::size_t kMostAcquittals = 64;
  const Fabric& fabric = assessment.samples.fabric;
  if (fabric.is_inferred) return {};
  const std::vector<Load> loads = loads_of(assessment);
  std::vector<const Load*> open;
  for (const Load& load : loads) open.push_back(&load);

  // By how little each carries: beside its flows' usual speed, and beside the busiest leaves.
  std::map<Part, std::vector<double>> ratios;
  std::map<std::tuple<bool, std::size_t, double>, double> expected;
  for (const Load& load : loads) {
    const auto [entry, is_new] =
        expected.try_emplace({load.uplinks.other == kEveryRail, load.distance, load.flows});
    if (is_new) entry->second = peers_of(load, open).share;
    ratios[load.uplinks].push_back(load.share / entry->second);
  }
  std::vector<std::pair<double, Part>> suspects;
  for (const auto& [part, values] : ratios) {
    // A rack comes before one of its rails, unless that rail is much the slower.
    const double mean = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
    suspects.emplace_back(mean * (fabric.groups[part.index].spans_rails && part.other == kEveryRail ? 0.8 : 1), part);
  }
  std::ranges::sort(suspects);

  std::vector<Fault> faults;
  for (std::size_t tried = 0; const auto& suspect : suspects) {
    const Part part = suspect.second;
    if (tried++ > kMostAcquittals + faults.size()) break;
    std::vector<const Load*> own, others;
    for (const Load* load : open) {
      if (load->uplinks == part) own.push_back(load);
      if (!touches(fabric, *load, part) && load->uplinks.index != part.index) others.push_back(load);
    }
    if (auto fault = own.empty() ? std::nullopt : judge(assessment, own, others)) {
      faults.push_back(std::move(*fault));
      open = std::move(others);
    }
  }
  return faults;
}

}  // namespace collbench
