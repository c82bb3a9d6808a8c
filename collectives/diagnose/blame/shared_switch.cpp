#include "collectives/diagnose/blame/shared_switch.hpp"

#include <set>
#include <utility>

#include "collectives/core/append.hpp"

namespace collbench {
namespace {

Index port_in(const Fabric& fabric, const Fault& fault) {
  const Path& path = fault.bad.front()->path;
  if (fault.part.kind == PartKind::port) return fault.part.index;
  return fabric.ports[path.from].host == fault.part.index ? path.from : path.to;
}

std::set<Index> sites_in(const Fabric& fabric, std::span<Fault* const> faults) {
  std::set<Index> sites;
  for (const Fault* fault : faults) sites.insert(fabric.site_of(port_in(fabric, *fault)));
  return sites;
}

/// The first of them stands for all, and the others are left with no samples.
void join(const Fabric& fabric, std::span<Fault* const> alike) {
  Fault& joined = *alike.front();
  for (Fault* fault : alike) {
    joined.co_suspects.push_back(port_in(fabric, *fault));
    joined.confidence =
        std::max(joined.confidence, std::min(fault->confidence, Confidence::ambiguous));
    if (fault == &joined) continue;
    append(joined.samples, std::move(fault->samples));
    append(joined.bad, std::exchange(fault->bad, {}));
  }
  joined.confidence = std::min(joined.confidence, Confidence::ambiguous);
  joined.is_shared = true;
}

/// A host behind a faulty uplink reaches the others behind it. So a suspect must fail with two
/// other suspects, and with each group that has a faulty way out. Returns the ports that it has to
/// try.
std::vector<Index> untried_co_suspects(const Fabric& fabric, const Fault& suspect,
                                       std::span<Fault* const> steady,
                                       std::span<const Fault> faults) {
  std::set<Index> tried;
  for (const Sample* sample : suspect.bad) {
    tried.insert({fabric.site_of(sample->path.from), fabric.site_of(sample->path.to)});
  }
  const auto was_tried = [&](Index port) { return tried.contains(fabric.site_of(port)); };
  std::vector<Index> untried;
  for (const Fault* other : steady) {
    if (!was_tried(port_in(fabric, *other))) untried.push_back(port_in(fabric, *other));
  }
  if (steady.size() - untried.size() > 2) untried.clear();
  for (const Fault& other : faults) {
    if (other.part.kind != PartKind::uplinks) continue;
    const std::vector<Index>& ports = fabric.groups[other.part.index].ports;
    if (std::ranges::none_of(ports, was_tried)) append(untried, ports);
  }
  return untried;
}

/// The bad samples of the slow links that are known, if there are several: one hashed route would
/// give those, and they are no longer among the readings.
std::ptrdiff_t on_slow_routes(std::span<const Fault> known) {
  std::ptrdiff_t links = 0;
  std::ptrdiff_t bad = 0;
  for (const Fault& fault : known) {
    if (fault.part.kind != PartKind::link || fault.symptom != Symptom::slow) continue;
    ++links;
    bad += std::ssize(fault.bad);
  }
  return links > 2 ? bad : 0;
}

}  // namespace

void consider_shared_switches(const Assessment& so_far, std::span<const Reading> readings,
                              std::vector<Fault>& faults) {
  const Fabric& fabric = so_far.samples.fabric;
  std::vector<Fault*> steady, partial;
  auto loose = std::ranges::count(readings, Reading::bad) + on_slow_routes(so_far.faults);
  for (Fault& fault : faults) {
    if (fault.is_steady) loose -= fault.part.kind == PartKind::link ? 0 : std::ssize(fault.bad);
    if (fault.part.is_of_a_host() && fault.confidence > Confidence::tentative &&
        !fabric.is_placed(port_in(fabric, fault))) {
      (fault.is_steady ? steady : partial).push_back(&fault);
    }
  }
  if (steady.empty() && partial.empty()) return;

  // A switch that is dead or corrupts does so inside as well, so no probe tells it from its hosts.
  // With hashed routes, one of many partly faulty hosts can look steady by chance.
  const Symptom symptom = faults.front().symptom;
  const bool many_are_partial = sites_in(fabric, partial).size() >= 2;
  std::map<Index, int> on_rail;
  bool many_are_broken = false;
  for (const Fault* fault : steady) {
    const Index rail =
        fault->part.kind == PartKind::port ? fabric.ports[fault->part.index].rail : kEveryRail;
    many_are_broken |= !is_timing(symptom) && ++on_rail[rail] >= 3;
  }
  std::erase_if(steady, [&](Fault* fault) {
    constexpr std::size_t kSamplesBeyondChance = 24;
    const bool is_alike =
        many_are_broken || (many_are_partial && fault->bad.size() < kSamplesBeyondChance);
    if (is_alike) partial.push_back(fault);
    return is_alike;
  });
  for (Fault* fault : steady) {
    if (fault->bad.front()->row->round) {
      fault->co_suspects = untried_co_suspects(fabric, *fault, steady, faults);
    }
    if (!fault->co_suspects.empty()) {
      fault->confidence = std::min(fault->confidence, Confidence::ambiguous);
    }
  }
  // A fault that comes and goes is one host's only if few bad samples lie elsewhere.
  if (many_are_partial || many_are_broken) {
    join(fabric, partial);
  } else if (!partial.empty() && 3 * std::ssize(partial[0]->bad) < 2 * loose) {
    for (Fault* fault : partial) {
      fault->confidence = std::min(fault->confidence, Confidence::ambiguous);
      fault->rival = Part{PartKind::spines};
    }
  }
  // A host that the topology lacks may be under a switch that it names.
  const auto named =
      std::ranges::find_if(faults, [](const Fault& one) { return one.part.is_a_switch(); });
  append(partial, steady);
  for (Fault* fault : partial) {
    if (fabric.is_inferred || named == faults.end()) break;
    fault->confidence = std::min(fault->confidence, Confidence::ambiguous);
    fault->rival = named->part;
  }
  std::erase_if(faults, [](const Fault& fault) { return fault.bad.empty(); });
}

}  // namespace collbench
