#include "collectives/diagnose/blame/fault_findings.hpp"

#include <fmt/format.h>

#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/diagnose/blame/bad_periods.hpp"
#include "collectives/diagnose/blame/symptoms.hpp"

namespace collbench {
namespace {

Reason reason_for(const Fault& fault) {
  // For a link, a host, a switch and a layer.
  constexpr std::array<std::array<Reason, 4>, 3> kByFamily{{
      {Reason::link_corrupts, Reason::host_corrupts, Reason::switch_corrupts,
       Reason::layer_corrupts},
      {Reason::link_dead, Reason::host_dead, Reason::switch_dead, Reason::layer_dead},
      {Reason::link_slow, Reason::host_slow, Reason::switch_slow, Reason::layer_slow},
  }};
  const Part& part = fault.part;
  const std::size_t width = part.is_a_layer()                       ? 3
                            : part.is_a_switch() || fault.is_shared ? 2
                                                                    : part.is_of_a_host();
  const Reason reason =
      kByFamily[static_cast<std::size_t>(std::min(fault.symptom, Symptom::slow))][width];
  return reason == Reason::host_slow && part.kind == PartKind::port ? Reason::rank_slow : reason;
}

std::string name_of(const Fabric& fabric, const Part& part) {
  if (part.kind == PartKind::link) {
    return fmt::format("the link {}/{}", site_name(fabric, part.index),
                       site_name(fabric, part.other));
  }
  if (part.kind == PartKind::port) return site_name(fabric, part.index);
  if (part.kind == PartKind::host) return fabric.hosts[part.index].name;
  if (part.is_a_switch()) {
    return (fabric.is_inferred ? "the switch of " : "switch ") + fabric.groups[part.index].name;
  }
  return part.other == kEveryRail ? "the fabric" : fmt::format("rail {}", part.other);
}

void describe_link(Finding& finding, const Fabric& fabric, const Fault& fault) {
  const bool backward = fault.ways == kIn;
  const Index first = backward ? fault.part.other : fault.part.index;
  const Index second = backward ? fault.part.index : fault.part.other;
  for (const Index end : {first, second}) {
    finding.hosts.push_back(fabric.hosts[fabric.ports[end].host].name);
    if (fabric.inside_hosts) append(finding.ranks, fabric.ports[end].ranks);
  }
  finding.evidence.insert({{"first_end", site_name(fabric, first)},
                           {"second_end", site_name(fabric, second)},
                           {"one_way", fault.ways != kBothWays}});
  if (fabric.rails > 1) {
    finding.evidence["on_rails"] = std::vector{std::to_string(fault.bad[0]->path.rail)};
  }
}

void describe_host(Finding& finding, const Fabric& fabric, const Part& part) {
  const bool is_port = part.kind == PartKind::port;
  const FabricHost& host = fabric.hosts[is_port ? fabric.ports[part.index].host : part.index];
  finding.hosts = {host.name};
  if (!is_port) return;
  const PathEnd& port = fabric.ports[part.index];
  finding.ranks = port.ranks;
  if (port.ranks.size() == 1) finding.evidence["rank"] = port.ranks[0];
  if (port.ranks.size() > 1) finding.evidence["sharing_ranks"] = port.ranks;
  if (!port.adapter) return;
  finding.subject = {SubjectType::adapter, host.name + ":" + *port.adapter};
  finding.evidence["adapter"] = *port.adapter;
}

void describe_switch(Finding& finding, const Fabric& fabric, const Fault& fault) {
  if (fault.is_shared) {
    finding.affected_hosts = fabric.hosts_of(fault.co_suspects);
    finding.subject = {SubjectType::network_switch, host_list(finding.affected_hosts)};
    finding.evidence.insert({{"inferred", true}, {"alternative", "each of these hosts"}});
    return;
  }
  const SwitchGroup& group = fabric.groups[fault.part.index];
  finding.affected_hosts = fabric.hosts_of(group.ports);
  finding.subject = {SubjectType::network_switch, group.name};
  finding.evidence.insert({{"inferred", fabric.is_inferred},
                           {"uplinks_only", fault.part.kind == PartKind::uplinks},
                           {"uplinks", group.uplinks}});
  if (fault.part.other != kEveryRail) {
    finding.evidence["on_rails"] = std::vector{std::to_string(fault.part.other)};
  }
}

void describe_layer(Finding& finding, const Fabric& fabric, const Fault& fault) {
  const Index rail = fault.part.other;
  finding.subject = rail == kEveryRail ? Subject{SubjectType::fabric}
                                       : Subject{SubjectType::rail, std::to_string(rail)};
  finding.evidence["between_leaves"] = fault.part.kind == PartKind::spines;
  std::set<Index> ends;
  for (const Sample* sample : fault.bad) ends.insert({sample->path.from, sample->path.to});
  finding.affected_hosts = fabric.hosts_of({ends.begin(), ends.end()});
}

Evidence figures_of(const Samples& samples, const Fault& fault) {
  std::set<int> retests;
  std::int64_t retransmissions = 0;
  std::int64_t link_errors = 0;
  std::vector<double> latencies_us;
  for (const Sample* sample : fault.samples) {
    if (sample->is_retest()) retests.insert(sample->round());
    retransmissions += sample->row->retransmissions.value_or(0);
    link_errors += sample->row->link_errors.value_or(0);
    latencies_us.push_back(sample->row->latency_us.value_or(0));
  }
  Evidence figures{{"samples", fault.samples.size()},
                   {"failed_samples", fault.bad.size()},
                   {"retests", retests.size()},
                   {"sending", fault.ways == kOut && fault.part.kind != PartKind::link},
                   {"receiving", fault.ways == kIn && fault.part.kind != PartKind::link},
                   {"under_load", fault.is_under_load},
                   {"unsteady", fault.symptom == Symptom::unsteady},
                   {"lossy", fault.symptom == Symptom::lossy},
                   {"high_latency", fault.symptom == Symptom::high_latency}};
  if (link_errors > 0) figures["link_errors"] = link_errors;
  if (retransmissions > 0 || fault.symptom == Symptom::lossy) {
    figures["retransmissions"] = retransmissions;
  }
  const Path& path = fault.bad[0]->path;
  if (!is_timing(fault.symptom)) {
    figures["detail"] = fault.bad[0]->row->detail;
  } else if (fault.symptom == Symptom::high_latency) {
    figures["latency_us"] = upper_median(std::move(latencies_us));
    figures["expected_latency_us"] =
        usual_latencies_us(samples)[samples.fabric.distance(path.from, path.to)];
  } else {
    figures.insert({{"measured_gbytes_s", fault.speed},
                    {"expected_gbytes_s", fault.usual},
                    {"shortfall_share", 1 - fault.speed / fault.usual}});
  }
  return figures;
}

/// Whether the topology places the host, and it was probed with every leaf that could be its own.
bool is_surely_placed(const Samples& samples, const Fault& fault) {
  const Fabric& fabric = samples.fabric;
  const Path& bad = fault.bad[0]->path;
  std::set<std::vector<Index>> untried;
  for (const PathEnd& port : fabric.ports) {
    if (port.rail == bad.rail) untried.insert(port.groups);
  }
  for (const Sample& sample : samples.all) {
    if (!fabric.crosses(sample.path, fault.part)) continue;
    for (const Index end : {sample.path.from, sample.path.to}) {
      untried.erase(fabric.ports[end].groups);
    }
  }
  return untried.empty() && fabric.is_placed(bad.from) && fabric.is_placed(bad.to);
}

/// A host that is alone under its switch, or under another than was thought, runs at this speed.
bool has_speed_of_a_tier(const Samples& samples, const Fault& fault) {
  return fault.part.is_of_a_host() && fault.symptom == Symptom::slow && fault.ways == kBothWays &&
         std::ranges::any_of(samples.tiers,
                             [&](const Tier& tier) {
                               return tier.distance > 0 && std::abs(fault.speed / tier.speed - 1) <
                                                               samples.threshold / 2;
                             }) &&
         !is_surely_placed(samples, fault);
}

Severity severity_of(const Assessment& assessment, const Fault& fault) {
  const Fabric& fabric = assessment.samples.fabric;
  const bool never_passed =
      fault.symptom == Symptom::dead && fault.bad.size() == fault.samples.size();
  if (fault.symptom == Symptom::corrupt || never_passed) return Severity::error;
  if (fault.confidence == Confidence::unconfirmed || fault.symptom == Symptom::high_latency) {
    return Severity::warning;
  }
  if (fault.symptom == Symptom::dead) return Severity::error;
  const bool may_be_by_design = fault.part.is_a_layer() || fault.is_shared ||
                                (fault.part.is_a_switch() && fabric.is_inferred);
  if (may_be_by_design) {
    if (fault.symptom != Symptom::lossy && is_far_too_slow(fabric, fault.speed, fault.usual)) {
      return Severity::error;
    }
    // The rails of one pair can collide with each other on the uplinks of a leaf that they share.
    const bool may_be_collisions = fault.part.kind == PartKind::spines && !fault.is_steady &&
                                   std::ranges::any_of(fabric.groups, &SwitchGroup::spans_rails);
    return may_be_collisions ? Severity::note : Severity::warning;
  }
  if (fault.symptom == Symptom::lossy || fault.symptom == Symptom::unsteady) return Severity::error;
  const bool is_slow_enough = fault.speed < (1 - assessment.samples.threshold) * fault.usual;
  return is_slow_enough && !fault.is_weak_evidence() ? Severity::error : Severity::warning;
}

Finding finding_of(const Assessment& assessment, const Fault& fault) {
  const Fabric& fabric = assessment.samples.fabric;
  const bool is_like_a_tier = !fault.is_shared && has_speed_of_a_tier(assessment.samples, fault);
  Finding finding = make_finding(is_like_a_tier ? Reason::as_slow_as_a_tier : reason_for(fault),
                                 figures_of(assessment.samples, fault));
  if (!is_like_a_tier) finding.severity = severity_of(assessment, fault);
  if (fault.part.is_a_switch() || fault.is_shared) {
    describe_switch(finding, fabric, fault);
  } else if (fault.part.is_a_layer()) {
    describe_layer(finding, fabric, fault);
  } else if (fault.part.is_of_a_host()) {
    describe_host(finding, fabric, fault.part);
  } else {
    describe_link(finding, fabric, fault);
  }
  Evidence& evidence = finding.evidence;
  evidence["inside_host"] = fabric.inside_hosts;
  evidence["unconfirmed"] = fault.confidence == Confidence::unconfirmed;
  if (fault.confidence == Confidence::ambiguous && !fabric.inside_hosts) {
    evidence.emplace("alternative", fault.rival ? name_of(fabric, *fault.rival)
                                                : "a switch that it shares with other suspects");
  }
  // Every part of a path inside a host is that host's.
  evidence["drained"] = finding.severity == Severity::error && !finding.hosts.empty() &&
                        (fabric.inside_hosts ||
                         (fault.part.is_of_a_host() && fault.confidence == Confidence::confirmed));
  std::erase_if(evidence, [](const auto& item) {
    return item.second == EvidenceValue(false) || item.second == EvidenceValue();
  });
  return finding;
}

}  // namespace

std::string site_name(const Fabric& fabric, Index port) {
  const PathEnd& end = fabric.ports[port];
  return fabric.inside_hosts && !end.ranks.empty() ? fmt::format("rank {}", end.ranks[0])
                                                   : fabric.hosts[end.host].name;
}

bool is_far_too_slow(const Fabric& fabric, double gbytes_s, double usual_gbytes_s) {
  constexpr double kFastestNetworkGbytesS = 500;
  return 4 * gbytes_s < usual_gbytes_s && !fabric.inside_hosts &&
         usual_gbytes_s < kFastestNetworkGbytesS;
}

std::vector<Finding> fault_findings(
    const Assessment& assessment, std::optional<std::chrono::system_clock::time_point> started_at) {
  std::vector<Finding> findings;
  for (const Fault& fault : assessment.faults) {
    const bool is_mild = fault.symptom >= Symptom::slightly_slow ||
                         (fault.is_weak_evidence() && 2 * fault.bad.size() < fault.samples.size());
    if (fault.confidence < (is_mild ? Confidence::ambiguous : Confidence::unconfirmed)) continue;
    Finding& finding = findings.emplace_back(finding_of(assessment, fault));
    if (started_at) add_bad_periods(finding, fault, *started_at);
  }
  return findings;
}

}  // namespace collbench
