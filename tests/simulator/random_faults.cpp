#include "tests/simulator/random_faults.hpp"

#include <algorithm>
#include <set>

namespace collbench::simulation {
namespace {

constexpr double kNoticeable = 0.7;

bool is_of_leaf(const Fault& fault) {
  return fault.info().part == Part::leaf || fault.info().part == Part::uplinks;
}

bool hides(const Fault& outer, const Fault& inner) {
  if (outer.info().part == Part::pair) return inner.info().part == Part::pair;
  if (outer.info().part == Part::uplinks && !is_of_leaf(inner) && inner.info().part != Part::pair) {
    return false;
  }
  return outer.info().symptom == Symptom::dead || outer.info().symptom == inner.info().symptom;
}

/// How much of one fault the probes can see, given the other faults.
class FaultVisibility {
 public:
  FaultVisibility(const Fault& fault, const std::vector<Fault>& all, const Fabric& fabric)
      : fault_(fault), all_(all), fabric_(fabric), is_hidden_(fabric.ranks()) {
    for (const Fault& other : all) {
      if (&other == &fault || !hides(other, fault)) continue;
      for (const std::size_t rank : ranks_of(other, fabric)) is_hidden_[rank] = true;
    }
    for (const std::size_t rank : ranks_of(fault, fabric)) {
      if (is_hidden_[rank]) continue;
      ++ranks_;
      hosts_.insert(rank / fabric.rails());
      rails_.insert(rank % fabric.rails());
    }
  }

  bool is_observable(Routing routing) const {
    switch (fault_.info().part) {
      case Part::host:
      case Part::adapter:
        return ranks_ > 0;
      case Part::pair:
        return ranks_ > rails_.size();  // some rail shows both ends
      case Part::rail:
        return ranks_ > 1 && count_of(Part::rail) < fabric_.rails();
      case Part::leaf:
        return hosts_.size() > 1 && healthy_leaves(rails_) >= 1;
      case Part::uplinks:
        return hosts_.size() > 1 && healthy_leaves(rails_) >= 2 &&
               uplink_fault_is_noticeable(routing);
      case Part::spine:
        return count_of(Part::spine) == 1 && spine_is_crossed();
    }
    return false;
  }

 private:
  std::size_t count_of(Part part) const {
    return static_cast<std::size_t>(
        std::ranges::count(all_, part, [](const Fault& fault) { return fault.info().part; }));
  }

  /// The leaves with no fault, on the best of these rails; with a spine, those cabled to it.
  std::size_t healthy_leaves(const std::set<std::size_t>& rails) const {
    std::size_t most = 0;
    for (const std::size_t rail : rails) {
      std::set<std::size_t> leaves;
      for (std::size_t rank = rail; rank < fabric_.ranks(); rank += fabric_.rails()) {
        if (!is_hidden_[rank]) leaves.insert(fabric_.leaf_of(rank));
      }
      for (const Fault& fault : all_) {
        if (is_of_leaf(fault)) leaves.erase(fault.index);
      }
      if (fault_.info().part == Part::spine) {
        std::erase_if(leaves, [&](std::size_t leaf) {
          return std::ranges::none_of(fabric_.uplinks_of(leaf), [&](std::size_t cable) {
            return fabric_.cables()[cable].upper == fault_.index;
          });
        });
      }
      most = std::max(most, leaves.size());
    }
    return most;
  }

  bool spine_is_crossed() const {
    for (std::size_t rail = 0; rail < fabric_.rails(); ++rail) {
      if (healthy_leaves({rail}) >= 3) return true;
    }
    return false;
  }

  bool uplink_fault_is_noticeable(Routing routing) const {
    const double cable = fabric_.uplink_speed();
    const double before = cable * static_cast<double>(fabric_.uplinks_of(fault_.index).size());
    const double after = before - (cable * (1 - fault_.speed) *
                                   static_cast<double>(cables_of(fault_, fabric_).size()));
    if (fault_.kind == FaultKind::lost_uplinks && after <= 0) return false;  // that is a cut leaf
    if (routing != Routing::adaptive && fault_.speed > 0 && cable * fault_.speed <= kNoticeable) {
      return true;
    }
    const std::size_t outside = (fabric_.hosts().size() * rails_.size()) - ranks_;
    const auto load = static_cast<double>(std::min(ranks_, outside));
    return after <= kNoticeable * std::min(before, load);
  }

  const Fault& fault_;
  const std::vector<Fault>& all_;
  const Fabric& fabric_;
  std::vector<bool> is_hidden_;  // by rank
  // The parts of the fault that no other fault hides.
  std::size_t ranks_ = 0;
  std::set<std::size_t> hosts_;
  std::set<std::size_t> rails_;
};

}  // namespace

Fault random_fault(FaultKind kind, const Fabric& fabric, std::mt19937_64& random) {
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution<double>(low, high)(random);
  };
  const std::size_t hosts = fabric.hosts().size();
  const std::size_t rank = random() % fabric.ranks();
  const std::size_t host = rank / fabric.rails();
  const std::size_t peer = (host + 1 + (random() % (hosts - 1))) % hosts;
  const std::size_t leaf = fabric.leaf_of(rank);
  const auto& uplinks = fabric.uplinks_of(leaf);
  const auto direction = static_cast<Direction>(random() % 3);
  const double speed = between(0.1, 0.8);
  const double cable_speed = between(0.1, 0.5);  // a link falls back to half its lanes or fewer
  const double chance = between(0.3, 1);
  const double share = between(0.5, 0.8);
  switch (kind) {
    case FaultKind::slow_host:
      return slow_host(host, speed, direction);
    case FaultKind::dead_host:
      return dead_host(host);
    case FaultKind::corrupt_host:
      return corrupt_host(host, chance);
    case FaultKind::lossy_host:
      return lossy_host(host, between(0.002, 0.05), direction);
    case FaultKind::flapping_host: {
      const double period_s = between(1.5, 4);
      const double bad_s = period_s * between(0.25, 0.5);
      return flapping_host(host, between(0.05, 0.3), {period_s, bad_s, between(0, period_s)});
    }
    case FaultKind::slow_adapter:
      return slow_adapter(rank, speed, direction);
    case FaultKind::dead_adapter:
      return dead_adapter(rank);
    case FaultKind::corrupt_adapter:
      return corrupt_adapter(rank, chance);
    case FaultKind::slow_uplinks:
      return slow_uplinks(leaf, cable_speed);
    case FaultKind::some_slow_uplinks:
      return slow_uplinks(leaf, cable_speed, share);
    case FaultKind::lost_uplinks:
      return lost_uplinks(leaf, random() % 2 == 0 ? 0.5 : share);
    case FaultKind::cut_leaf:
      return cut_leaf(leaf);
    case FaultKind::dead_leaf:
      return dead_leaf(leaf);
    case FaultKind::corrupt_leaf:
      return corrupt_leaf(leaf, chance);
    case FaultKind::corrupt_spine:
      return corrupt_spine(
          uplinks.empty() ? leaf : fabric.cables()[uplinks[random() % uplinks.size()]].upper,
          chance);
    case FaultKind::slow_rail:
      return slow_rail(rank % fabric.rails(), between(0.04, 0.7));
    case FaultKind::dead_rail:
      return dead_rail(rank % fabric.rails());
    case FaultKind::slow_pair:
      return slow_pair(host, peer, between(0.1, 0.6));
    case FaultKind::dead_pair:
      return dead_pair(host, peer);
    case FaultKind::corrupt_pair:
      return corrupt_pair(host, peer, 1);  // even a full diagnosis may probe a pair only once
  }
  return {};
}

bool are_observable(const std::vector<Fault>& faults, const Fabric& fabric, Routing routing) {
  return std::ranges::all_of(faults, [&](const Fault& fault) {
    return FaultVisibility(fault, faults, fabric).is_observable(routing);
  });
}

std::vector<Fault> draw_faults(const Fabric& fabric, Routing routing, bool with_pairs,
                               std::mt19937_64& random) {
  constexpr int kAttempts = 200;  // a small fabric may have no room for three
  const std::size_t wanted = 1 + (random() % 3);
  std::vector<Fault> faults;
  for (int attempt = 0; attempt < kAttempts && faults.size() < wanted; ++attempt) {
    const FaultKindInfo& kind = kFaultKinds[random() % kFaultKinds.size()];
    if (kind.part == Part::pair && !with_pairs) continue;
    faults.push_back(random_fault(kind.value, fabric, random));
    if (!are_observable(faults, fabric, routing)) faults.pop_back();
  }
  return faults;
}

}  // namespace collbench::simulation
