#include "collectives/diagnose/plan/round.hpp"

namespace collbench {

std::vector<Path> paths_of(const Fabric& fabric, const Pairing& pairing) {
  if (fabric.inside_hosts) return {{pairing.first, pairing.second}};
  const std::vector<Index>& firsts = fabric.hosts[pairing.first].ports;
  const std::vector<Index>& seconds = fabric.hosts[pairing.second].ports;
  std::vector<Path> paths;
  for (std::size_t rail = 0; rail < std::max(firsts.size(), seconds.size()); ++rail) {
    paths.push_back(fabric.path(firsts[rail % firsts.size()], seconds[rail % seconds.size()]));
  }
  return paths;
}

DeadParts::DeadParts(const Assessment& assessment) {
  for (const Fault& fault : assessment.faults) {
    if (fault.symptom != Symptom::dead || !fault.is_steady) continue;
    // An ambiguous fault may be wider than the true one, so the next rounds get a chance to narrow
    // it.
    std::set<int> rounds;
    for (const Sample* sample : fault.bad) rounds.insert(sample->round());
    if (fault.confidence == Confidence::confirmed || rounds.size() >= 4) parts_.insert(fault.part);
  }
  if (!parts_.empty()) fabric_ = assessment.samples.fabric;
}

bool DeadParts::narrow(Pairing& pairing, const std::optional<Part>& suspect) const {
  if (!fabric_) return true;
  const std::vector<Path> paths = paths_of(*fabric_, pairing);
  for (int rail = 0; const Path& path : paths) {
    bool is_dead = false;
    fabric_->for_each_part(
        path, [&](const Part& part, Ways) { is_dead |= part != suspect && parts_.contains(part); });
    if (!is_dead) pairing.rails.insert(rail);
    ++rail;
  }
  const bool any_is_left = !pairing.rails.empty();
  if (pairing.rails.size() == paths.size()) pairing.rails.clear();
  return any_is_left;
}

}  // namespace collbench
