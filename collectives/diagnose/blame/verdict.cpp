#include "collectives/diagnose/blame/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/utc_time.hpp"
#include "collectives/diagnose/blame/fault_findings.hpp"
#include "collectives/diagnose/blame/inside.hpp"
#include "collectives/diagnose/blame/remarks.hpp"
#include "collectives/results/drain.hpp"

namespace collbench {
namespace {

bool is_cause(const Finding& finding) {
  return finding.kind >= FindingKind::slow_host && finding.kind <= FindingKind::corrupt_switch;
}

/// Whether `limits_of` made this note. One with no reason is from release 0.1.0.
bool is_limit_of_verdict(const Finding& finding) {
  if (finding.kind != FindingKind::limited || finding.severity != Severity::note) return false;
  const std::optional<Reason> reason = reason_of(finding);
  return !reason || reason == Reason::only_two_sites || reason == Reason::pairs_untested ||
         reason == Reason::judged_from_logs;
}

/// By kind, as release 0.1.0 saved no reasons.
bool is_from_verdict(const Finding& finding) {
  const bool is_remark = finding.kind == FindingKind::tiers || finding.kind == FindingKind::noisy ||
                         finding.kind == FindingKind::topology_mismatch ||
                         is_limit_of_verdict(finding);
  return is_cause(finding) || (is_remark && !finding.case_id);
}

/// Several tests or rails that show one fault give one finding, and a host that is drained explains
/// whatever is less certain about it and its links.
std::vector<Finding> without_repeats(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  std::set<std::pair<ExitCode, std::string>> drained;
  for (const Finding& finding : findings) {
    if (finding.evidence.contains("drained") && finding.hosts.size() == 1 &&
        finding.ranks.empty()) {
      drained.emplace(exit_code_of(finding.kind), finding.hosts[0]);
    }
  }
  std::map<std::tuple<FindingKind, SubjectType, std::string>, std::size_t> index_of;
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    const auto is_drained = [&](const std::string& host) {
      return drained.contains({exit_code_of(finding.kind), host});
    };
    if (is_cause(finding) && !finding.evidence.contains("drained") &&
        std::ranges::any_of(finding.hosts, is_drained)) {
      continue;
    }
    const Subject subject = subject_of(finding);
    const std::string name = finding.hosts.size() == 2 && finding.ranks.empty()
                                 ? host_list(finding.hosts)
                                 : subject.name;
    const auto [entry, is_new] =
        index_of.try_emplace({finding.kind, subject.type, name}, kept.size());
    if (is_new || (!is_cause(finding) && finding.kind != FindingKind::topology_mismatch)) {
      kept.push_back(std::move(finding));
      continue;
    }
    Evidence& evidence = kept[entry->second].evidence;
    auto rails = evidence_as<EvidenceValue::Texts>(evidence, "on_rails");
    append(rails, evidence_as<EvidenceValue::Texts>(finding.evidence, "on_rails"));
    std::ranges::sort(rails, host_order);
    rails.erase(std::unique(rails.begin(), rails.end()), rails.end());
    if (!rails.empty()) evidence["on_rails"] = rails;
    if (evidence_as<std::string>(evidence, "test") !=
        evidence_as<std::string>(finding.evidence, "test")) {
      evidence["agreeing_tests"] = evidence_as<std::int64_t>(evidence, "agreeing_tests") + 1;
    }
  }
  return kept;
}

/// The names of what gets paired: the hosts, or the ranks of a lone host.
std::vector<std::string> sites_of(std::span<const Attachment> attachments) {
  std::set<std::string, decltype(&host_order)> sites(host_order);
  for (const Attachment& attachment : attachments) sites.insert(attachment.host);
  if (sites.size() == 1 && attachments[0].rank) {
    sites.clear();
    for (const Attachment& one : attachments) {
      sites.insert(fmt::format("rank {}", one.rank.value_or(0)));
    }
  }
  return {sites.begin(), sites.end()};
}

std::vector<Finding> limits_of(const Diagnosis& diagnosis, const Topology& topology,
                               std::span<const std::string> sites) {
  std::vector<Finding> limits;
  if (!topology.missing_hosts.empty()) {
    limits.push_back(
        make_finding(Reason::hosts_not_in_topology,
                     {{"source", topology.source}, {"missing_hosts", topology.missing_hosts}}));
  }
  if (sites.size() == 2) {
    limits.push_back(
        make_finding(Reason::only_two_sites, {{"first_end", sites[0]}, {"second_end", sites[1]}}));
  }
  if (diagnosis.pairs_tested < diagnosis.pairs_possible) {
    limits.push_back(
        make_finding(Reason::pairs_untested,
                     {{"untested_pairs", diagnosis.pairs_possible - diagnosis.pairs_tested},
                      {"possible_pairs", diagnosis.pairs_possible}}));
  }
  if (diagnosis.depth == "logs" && !sites.empty()) {
    limits.push_back(make_finding(Reason::judged_from_logs));
  }
  return limits;
}

/// Groups are worth showing only when a finding is about them.
void keep_inferred_groups(Topology& topology, const Assessment& assessment) {
  const Fabric& fabric = assessment.samples.fabric;
  const auto is_about_groups = [](const Fault& fault) {
    return fault.part.is_a_switch() && fault.confidence >= Confidence::ambiguous;
  };
  if (topology.source || fabric.inside_hosts || fabric.groups.empty() ||
      (assessment.samples.tiers.empty() &&
       std::ranges::none_of(assessment.faults, is_about_groups))) {
    return;
  }
  topology.source = kInferredTopology;
  for (const SwitchGroup& group : fabric.groups) topology.switches.push_back({group.name});
  for (Attachment& attachment : topology.attachments) {
    const PathEnd& port = fabric.ports[*fabric.find_port(attachment.host, attachment.rank)];
    if (!port.groups.empty()) attachment.leaf = fabric.groups[port.groups[0]].name;
  }
}

Topology given_topology(const Report& report) {
  Topology topology = report.topology.value_or(Topology());
  topology.attachments = attachments_of(report);
  if (topology.source != kInferredTopology) return topology;
  for (Attachment& attachment : topology.attachments) attachment.leaf.reset();
  return {.attachments = std::move(topology.attachments)};
}

/// NVLink may be any number of times faster than the network.
void make_tiers_warnings(std::vector<Finding>& findings) {
  for (Finding& finding : findings) {
    if (finding.kind == FindingKind::tiers) finding.severity = Severity::warning;
  }
}

}  // namespace

std::vector<Attachment> attachments_of(const Report& report) {
  if (report.topology && !report.topology->attachments.empty()) return report.topology->attachments;
  std::set<std::pair<int, std::string_view>> ranks;
  std::set<std::string, decltype(&host_order)> unranked(host_order);
  for (const RankInfo& rank : report.ranks) ranks.emplace(rank.rank, rank.host);
  for (const PairMeasurement& pair : report.pairs) {
    for (const auto& [host, rank] :
         {std::tie(pair.from, pair.from_rank), std::tie(pair.to, pair.to_rank)}) {
      if (rank) ranks.emplace(*rank, host);
      if (!rank) unranked.insert(host);
    }
  }
  std::vector<Attachment> attachments;
  for (const auto& [rank, host] : ranks) {
    attachments.push_back({std::string(host), rank});
    unranked.erase(std::string(host));
  }
  for (const std::string& host : unranked) attachments.push_back({host});
  return attachments;
}

void judge_pairs(Report& report) {
  if (!report.diagnosis) return;
  Diagnosis& diagnosis = *report.diagnosis;
  diagnosis = {.depth = diagnosis.depth, .threshold = diagnosis.threshold, .path = diagnosis.path};
  std::erase_if(report.findings, is_from_verdict);
  const Topology given = given_topology(report);
  report.topology = given;
  const auto started = parse_time(report.run.started_at.value_or(""));

  std::map<std::pair<bool, std::string_view>, std::vector<const PairMeasurement*>> tests;
  for (const PairMeasurement& row : report.pairs) {
    if (is_judged(row) && (row.from != row.to || row.from_rank != row.to_rank)) {
      tests[{row.from == row.to, row.test}].push_back(&row);
    }
  }
  std::vector<Finding> findings = compare_insides(report.pairs, diagnosis.threshold);
  std::vector<std::pair<Index, Index>> tested;
  for (const auto& [key, rows] : tests) {
    const Assessment assessment(rows, given, diagnosis.threshold);
    const Fabric& fabric = assessment.samples.fabric;
    std::vector<Finding> found =
        fault_findings(assessment, started ? std::optional(started->utc) : std::nullopt);
    append(found, remarks_on(assessment));
    for (Finding& finding : found) {
      if (tests.size() > 1 || diagnosis.depth == "logs") finding.evidence["test"] = key.second;
    }
    append(findings, std::move(found));
    if (fabric.inside_hosts && fabric.hosts.size() > 1) continue;
    for (const Sample& sample : assessment.samples.all) {
      tested.push_back(
          std::minmax({fabric.site_of(sample.path.from), fabric.site_of(sample.path.to)}));
      diagnosis.rounds = std::max(diagnosis.rounds, sample.row->round);
    }
    if (!diagnosis.bisection) diagnosis.bisection = bisection_of(assessment, report.pairs);
    keep_inferred_groups(*report.topology, assessment);
  }
  if (diagnosis.path == ProbePath::nvlink) make_tiers_warnings(findings);

  std::ranges::sort(tested);
  const std::vector<std::string> sites = sites_of(given.attachments);
  diagnosis.pairs_tested =
      static_cast<std::uint64_t>(std::unique(tested.begin(), tested.end()) - tested.begin());
  diagnosis.pairs_possible = sites.size() * (sites.size() - 1) / 2;
  append(report.findings, without_repeats(std::move(findings)));
  append(report.findings, limits_of(diagnosis, given, sites));
  update_drain_list(report);
}

void update_drain_list(Report& report) {
  if (!report.diagnosis) return;
  std::set<std::string, decltype(&host_order)> drain(host_order);
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::error) continue;
    if (finding.evidence.contains("drained") || is_hardware_fault(finding)) {
      drain.insert(finding.hosts.begin(), finding.hosts.end());
    }
    if (finding.kind != FindingKind::lost_rank && finding.kind != FindingKind::hang &&
        finding.kind != FindingKind::wrong_data) {
      continue;
    }
    const auto hosts =
        finding.hosts.empty() ? hosts_of(report.ranks, finding.ranks) : finding.hosts;
    if (hosts.size() == 1) drain.insert(hosts.front());
  }
  report.diagnosis->drain.assign(drain.begin(), drain.end());
}

}  // namespace collbench
