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
    const bool is_judged =
        !is_explained && (sample.share() > 1 - assessment.samples.threshold || !sample.lacked_cpu);
    fabric.for_each_part(sample.path, [&](const Part& part, Ways way) {
      const PathEnd& port = fabric.ports[way == kOut ? sample.path.from : sample.path.to];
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
    if (count < 2 || 2 * count <= load.flows) continue;
    for (const Sample* sample : load.samples) load.share += sample->share() / count;
    for (const Sample* sample : load.samples) {
      load.variance += std::pow(sample->share() - load.share, 2) / count;
    }
    loads.push_back(std::move(load));
  }
  return loads;
}

/// What other leaves show that a load should reach, and how far one may differ by chance.
struct Peers {
  double share = 0;
  double variance = 0;
  double count = 0;
};

/// Those with as many flows, if there are enough. One with fewer shows only that a leaf can carry
/// its total.
Peers peers_of(const Load& own, std::span<const Load* const> others) {
  constexpr std::ptrdiff_t kEnoughPeers = 8;
  std::vector<const Load*> alike;
  std::ranges::copy_if(others, std::back_inserter(alike), [&](const Load* other) {
    return other->distance == own.distance &&
           (other->uplinks.other == kEveryRail) == (own.uplinks.other == kEveryRail) &&
           std::abs(other->samples[0]->usual / own.samples[0]->usual - 1) < 0.1 &&
           2 * other->flows >= own.flows && other->flows <= 2 * own.flows;
  });
  const auto differs = [&](const Load* other) {
    return std::abs(other->flows / own.flows - 1) > 0.15;
  };
  if (std::ssize(alike) - std::ranges::count_if(alike, differs) >= kEnoughPeers) {
    std::erase_if(alike, differs);
  }
  if (alike.empty()) return {};

  const auto count = static_cast<double>(alike.size());
  std::vector<double> shares;
  double of_flows = 0;
  for (const Load* other : alike) {
    shares.push_back(other->share * std::min(1.0, other->flows / own.flows));
    of_flows += other->variance / own.flows / count;
  }
  // The lowest are raised, as other leaves may be faulty too.
  const double lowest = quantile(shares, 0.1);
  Peers peers{.count = count};
  for (double& share : shares) peers.share += (share = std::max(share, lowest)) / count;
  for (const double share : shares) peers.variance += std::pow(share - peers.share, 2) / count;
  peers.variance = std::max(peers.variance, of_flows);
  return peers;
}

bool touches(const Fabric& fabric, const Load& load, const Part& uplinks) {
  const auto is_through = [&](const Sample* sample) {
    return fabric.crosses(sample->path, uplinks);
  };
  return is_through(load.samples.front()) || is_through(load.samples.back());
}

std::optional<Fault> judge(const Assessment& assessment, std::span<const Load* const> own,
                           std::span<const Load* const> others) {
  const double least_shortfall = std::max(0.15, assessment.samples.threshold);
  Fault fault{Symptom::slow, own[0]->uplinks, kBothWays};
  fault.is_under_load = true;
  std::set<std::vector<Index>> leaves;  // at the ends of its bad loads
  double variance = 0;
  for (const Load* load : own) {
    const Peers peers = peers_of(*load, others);
    if (peers.count == 0) continue;
    const double scale = load->samples[0]->usual * load->flows;
    fault.speed += scale * load->share;
    fault.usual += scale * peers.share;
    variance += scale * scale * peers.variance * (1 + 8 / peers.count);
    append(fault.samples, load->samples);
    if (load->share >= (1 - least_shortfall) * peers.share) continue;
    for (const Index end : {load->samples[0]->path.from, load->samples[0]->path.to}) {
      leaves.insert(assessment.samples.fabric.ports[end].groups);
    }
    append(fault.bad, load->samples);
  }
  const double shortfall = fault.usual - fault.speed;
  // In standard errors: enough for a retest, for a warning, and for an error among a thousand
  // leaves.
  const double errors = shortfall / std::sqrt(variance);
  if (fault.bad.empty() || shortfall < least_shortfall * fault.usual || errors < 2.5) {
    return std::nullopt;
  }
  // With only one partner, either could be the slow one.
  fault.confidence =
      errors < 4.5 || leaves.size() < 3 || 2 * fault.bad.size() <= fault.samples.size()
          ? Confidence::tentative
      : errors < 6 ? Confidence::unconfirmed
                   : Confidence::confirmed;
  fault.speed /= static_cast<double>(own.size());
  fault.usual /= static_cast<double>(own.size());
  return fault;
}

}  // namespace

/// The slowest first: the leaves that it sent to were slowed by it.
std::vector<Fault> slow_under_load(const Assessment& assessment) {
  constexpr std::size_t kMostSuspects = 100;
  const Fabric& fabric = assessment.samples.fabric;
  if (fabric.is_inferred) return {};
  const std::vector<Load> loads = loads_of(assessment);
  std::vector<const Load*> open;
  open.reserve(loads.size());
  for (const Load& load : loads) open.push_back(&load);

  // Each load's share of its usual speed, relative to that of comparable leaves.
  std::map<Part, std::vector<double>> ratios;
  std::map<std::tuple<bool, std::size_t, double, double>, double> expected;
  for (const Load& load : loads) {
    const auto [entry, is_new] = expected.try_emplace(
        {load.uplinks.other == kEveryRail, load.distance, load.flows, load.samples[0]->usual});
    if (is_new) entry->second = peers_of(load, open).share;
    ratios[load.uplinks].push_back(load.share / entry->second);
  }
  std::vector<std::pair<double, Part>> suspects;
  for (const auto& [part, values] : ratios) {
    // A rack comes before one of its rails, unless that rail is much the slower.
    const double mean =
        std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
    suspects.emplace_back(
        mean * (fabric.groups[part.index].spans_rails && part.other == kEveryRail ? 0.8 : 1), part);
  }
  std::ranges::sort(suspects);

  std::vector<Fault> faults;
  for (std::size_t tried = 0; const auto& suspect : suspects) {
    const Part part = suspect.second;
    if (tried++ > kMostSuspects) break;
    std::vector<const Load*> own, others;
    for (const Load* load : open) {
      if (load->uplinks == part) own.push_back(load);
      if (!touches(fabric, *load, part) && load->uplinks.index != part.index) {
        others.push_back(load);
      }
    }
    if (auto fault = own.empty() ? std::nullopt : judge(assessment, own, others)) {
      if (fault->confidence > Confidence::tentative) open = std::move(others);
      faults.push_back(std::move(*fault));
    }
  }
  return faults;
}

}  // namespace collbench
