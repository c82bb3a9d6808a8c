#include "collectives/diagnose/plan/questions.hpp"

#include <set>

#include "collectives/core/append.hpp"

namespace collbench {
namespace {

std::size_t retests_of(const Fault& fault) {
  std::set<int> rounds;
  for (const Sample* sample : fault.samples) {
    if (sample->is_retest()) rounds.insert(sample->round());
  }
  return rounds.size();
}

/// A fault that comes and goes is watched for longer each time that it shows. No host is drained
/// without a retest.
bool is_open(const Fault& fault) {
  constexpr std::size_t kRetestsForEachBadSample = 10;
  constexpr std::size_t kRetestsOfASteadyFault = 8;
  const std::size_t retests = retests_of(fault);
  if (fault.is_weak_evidence()) return false;
  // Several hosts that fail at times look much like a fabric that does.
  const bool may_be_hosts = fault.part.kind == PartKind::everything && !fault.is_steady;
  if (fault.confidence == Confidence::confirmed && !may_be_hosts) {
    return fault.part.is_of_a_host() && retests == 0;
  }
  if (fault.symptom == Symptom::unsteady) {
    return retests < kRetestsForEachBadSample * fault.bad.size();
  }
  return retests < kRetestsOfASteadyFault;
}

Question question_about(const Fabric& fabric, const Fault& fault) {
  const Part& part = fault.part;
  Question question{part,
                    fault.rival,
                    {},
                    fault.co_suspects,
                    is_timing(fault.symptom) && (fault.is_steady || !part.is_of_a_host()),
                    fault.confidence == Confidence::ambiguous && fault.is_steady,
                    !fault.bad.empty() && !fault.is_steady && !fault.is_under_load,
                    fault.is_under_load};
  if (part.is_a_switch()) {
    question.anchors = fabric.groups[part.index].ports;
    std::erase_if(question.anchors, [&](Index port) {
      return part.other != kEveryRail && fabric.ports[port].rail != part.other;
    });
    return question;
  }
  for (const Sample* sample : fault.bad) {
    for (const Index end : {sample->path.from, sample->path.to}) {
      const Index own = part.kind == PartKind::host ? fabric.ports[end].host : end;
      if (!part.is_of_a_host() || own == part.index) question.anchors.push_back(end);
    }
  }
  return question;
}

/// Inferred groups that are cut off may be parts of one leaf.
void add_other_isolated_groups(const Assessment& assessment, const Fault& fault,
                               Question& question) {
  const Fabric& fabric = assessment.samples.fabric;
  if (!fabric.is_inferred || fault.part.kind != PartKind::uplinks) return;
  const auto has_met = [&](const Fault& other) {
    return std::ranges::any_of(
        fault.bad, [&](const Sample* sample) { return fabric.crosses(sample->path, other.part); });
  };
  for (const Fault& other : assessment.faults) {
    if (other.part.kind == PartKind::uplinks && other.part.index > 0 && !has_met(other)) {
      append(question.co_suspects, fabric.groups[other.part.index].ports);
    }
  }
}

void add_unproven_parts(const Assessment& assessment, std::vector<Question>& questions) {
  constexpr int kMostRetests = 4;
  const Fabric& fabric = assessment.samples.fabric;
  struct Record {
    Ways proven = 0;
    int retests = 0;
  };
  std::vector<Record> of_port(fabric.ports.size());
  std::map<Part, Record> of_uplinks;
  for (const Sample& sample : assessment.samples.all) {
    const bool is_fast = assessment.samples.is_fast(sample);
    const auto note = [&](Record& record, Ways way) {
      if (is_fast) record.proven |= way;
      if (way == kOut && sample.is_retest()) ++record.retests;
    };
    note(of_port[sample.path.from], kOut);
    note(of_port[sample.path.to], kIn);
    if (fabric.distance(sample.path.from, sample.path.to) == 0) continue;
    fabric.for_each_part(sample.path, [&](const Part& part, Ways way) {
      if (part.kind != PartKind::uplinks) return;
      if (part.other != kEveryRail || !fabric.groups[part.index].spans_rails) {
        note(of_uplinks[part], way);
      }
    });
  }
  std::set<Part> suspects;
  for (const Fault& fault : assessment.faults) suspects.insert({fault.part.kind, fault.part.index});
  const auto is_unproven = [&](const Record& record, const Part& part) {
    return record.proven != kBothWays && record.retests < kMostRetests &&
           !suspects.contains({part.kind, part.index});
  };
  for (const auto& [part, record] : of_uplinks) {
    if (is_unproven(record, part)) questions.push_back(question_about(fabric, {.part = part}));
  }
  for (Index port = 0; port < of_port.size(); ++port) {
    const Part part{PartKind::port, port};
    const Part host{PartKind::host, fabric.ports[port].host};
    if (!is_unproven(of_port[port], part) || suspects.contains(host)) continue;
    questions.push_back({fabric.hosts[host.index].has_several_ports ? part : host, {}, {port}});
  }
}

/// A link is too unlikely a cause to be a suspect after one probe, but it may become one.
void add_bad_links(const Assessment& assessment, std::vector<Question>& questions) {
  constexpr std::ptrdiff_t kMostProbes = 8;
  const Samples& samples = assessment.samples;
  std::vector<const Sample*> bad = assessment.slow;
  std::ranges::stable_sort(bad, {}, &Sample::share);
  bad.insert(bad.begin(), assessment.timed_out.begin(), assessment.timed_out.end());
  std::set<Part> asked;
  for (const Sample* sample : bad) {
    const auto way_of = [](const Sample& one) { return std::pair(link_of(one), one.path.from); };
    const std::span probes(std::ranges::lower_bound(samples.all, way_of(*sample), {}, way_of),
                           std::ranges::upper_bound(samples.all, way_of(*sample), {}, way_of));
    const auto cleared = [&](const Sample& one) {
      if (sample->row->status == PairStatus::dead) return one.row->status != PairStatus::dead;
      return samples.is_fast(one);
    };
    const auto [low, high] = link_of(*sample);
    const Part link{PartKind::link, low, high};
    if (std::ssize(probes) >= kMostProbes || std::ranges::any_of(probes, cleared) ||
        !asked.insert(link).second) {
      continue;
    }
    // Most are cleared by a first retest, for which any round will do.
    const bool needs_quiet = sample->speed > 0 && std::ranges::any_of(probes, &Sample::is_retest);
    questions.push_back({link, {}, {low, high}, {}, needs_quiet});
  }
}

}  // namespace

std::vector<Question> open_questions(const Assessment& assessment) {
  std::vector<const Fault*> faults;
  faults.reserve(assessment.faults.size());
  for (const Fault& fault : assessment.faults) faults.push_back(&fault);
  std::ranges::stable_sort(faults, {}, [](const Fault* fault) {
    return std::pair(fault->confidence == Confidence::tentative,
                     fault->part.kind == PartKind::link);
  });
  std::vector<Question> questions;
  for (const Fault* fault : faults) {
    Question question = question_about(assessment.samples.fabric, *fault);
    add_other_isolated_groups(assessment, *fault, question);
    question.is_decided |= !is_open(*fault);
    if (fault->is_shared) continue;
    if (is_open(*fault) || !question.co_suspects.empty()) questions.push_back(std::move(question));
  }
  add_unproven_parts(assessment, questions);
  add_bad_links(assessment, questions);
  return questions;
}

}  // namespace collbench
