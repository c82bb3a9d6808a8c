#include "collectives/diagnose/blame/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/diagnose/blame/inside.hpp"
#include "collectives/diagnose/blame/wording.hpp"

namespace collbench {
namespace {

constexpr std::array kCauseKinds{FindingKind::slow_host,    FindingKind::slow_rank,
                                 FindingKind::slow_link,    FindingKind::dead_link,
                                 FindingKind::corrupt_host, FindingKind::corrupt_link};

bool is_cause(const Finding& finding) {
  return std::ranges::find(kCauseKinds, finding.kind) != kCauseKinds.end();
}

/// A link between two ranks of one host is part of that host.
bool blames_a_host(const Finding& finding) {
  return is_cause(finding) && finding.severity == Severity::error && !finding.hosts.empty() &&
         finding.hosts.front() == finding.hosts.back();
}

bool is_breakdown(const Finding& finding) {
  return finding.severity == Severity::error &&
         (finding.kind == FindingKind::lost_rank || finding.kind == FindingKind::hang ||
          finding.kind == FindingKind::wrong_data);
}

/// Several tests that show one fault give one finding, and a slow host explains its slow links.
std::vector<Finding> without_repeats(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  std::set<std::string> slow_hosts;
  for (const Finding& finding : findings) {
    if (blames_a_host(finding) && finding.kind == FindingKind::slow_host) {
      slow_hosts.insert(finding.hosts.front());
    }
  }
  std::map<std::tuple<FindingKind, std::set<std::string>, std::set<int>>, std::size_t> index_of;
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    if (finding.kind == FindingKind::slow_link &&
        (slow_hosts.contains(finding.hosts.front()) || slow_hosts.contains(finding.hosts.back()))) {
      continue;
    }
    const auto [entry, is_new] =
        index_of.try_emplace({finding.kind,
                              {finding.hosts.begin(), finding.hosts.end()},
                              {finding.ranks.begin(), finding.ranks.end()}},
                             kept.size());
    if (is_new || !is_cause(finding)) {
      kept.push_back(std::move(finding));
    } else {
      Evidence& evidence = kept[entry->second].evidence;
      evidence["agreeing_tests"] = evidence_as<std::int64_t>(evidence, "agreeing_tests") + 1;
    }
  }
  return kept;
}

Finding limit(std::string message, std::string advice) {
  return {.kind = FindingKind::limited,
          .severity = Severity::note,
          .message = std::move(message),
          .advice = std::move(advice)};
}

std::vector<Finding> limits_of(const Diagnosis& diagnosis, std::span<const Site> sites) {
  std::vector<Finding> limits;
  if (sites.size() == 2) {
    limits.push_back(limit(
        fmt::format("with only {} and {}, blame cannot be placed on either or on their link, and "
                    "there is no other pair to compare with",
                    name_of(sites[0]), name_of(sites[1])),
        "Add a third, or give --expect-busbw."));
  }
  if (diagnosis.pairs_tested < diagnosis.pairs_possible) {
    limits.push_back(limit(
        fmt::format("{} of {} pairs were not tested, so a bad link among them would not show",
                    diagnosis.pairs_possible - diagnosis.pairs_tested, diagnosis.pairs_possible),
        "`collbench diagnose --depth full` tests every pair of the hosts that answer."));
  }
  if (diagnosis.depth == "logs" && !sites.empty()) {
    limits.push_back(
        limit("these logs have no retests and no direction, so a finding may be passing "
              "congestion, and a link may be slow one way only",
              "Confirm the findings with `collbench diagnose` on the cluster."));
  }
  return limits;
}

}  // namespace

std::vector<Site> sites_of(std::span<const RankInfo> ranks) {
  std::vector<Site> sites;
  std::set<std::string_view> seen;
  for (const RankInfo& rank : ranks) {
    if (seen.insert(rank.host).second) sites.push_back({rank.host, {}});
  }
  if (sites.size() == 1) {
    sites.clear();
    for (const RankInfo& rank : ranks) sites.push_back({rank.host, rank.rank});
  }
  return sites;
}

void add_verdict(Report& report, std::span<const Site> sites, const std::string& depth,
                 double threshold) {
  std::vector<Finding> findings = compare_insides(report.pairs, threshold);
  std::vector<std::pair<SiteIndex, SiteIndex>> tested;
  std::vector<TestChannels> tests = channels_of(sites, report.pairs);
  for (TestChannels& test : tests) {
    const Assessment assessment(sites.size(), std::move(test), threshold);
    std::vector<Finding> found = describe_fabric(assessment, sites, threshold);
    for (const Fault& fault : assessment.faults) {
      if (fault.symptom == Symptom::laggard && fault.standing != Standing::confirmed) continue;
      found.push_back(describe_fault(fault, sites));
    }
    for (Finding& finding : found) {
      if (tests.size() > 1 || depth == "logs") finding.evidence["test"] = assessment.test;
      findings.push_back(std::move(finding));
    }
    for_each_run(std::span(assessment.channels), site_pair,
                 [&](std::span<const Channel> pair) { tested.push_back(site_pair(pair[0])); });
  }
  std::ranges::sort(tested);

  Diagnosis diagnosis{.depth = depth, .threshold = threshold};
  diagnosis.pairs_tested =
      static_cast<std::uint64_t>(std::unique(tested.begin(), tested.end()) - tested.begin());
  diagnosis.pairs_possible = sites.size() * (sites.size() - 1) / 2;
  for (const PairMeasurement& pair : report.pairs) {
    diagnosis.rounds = std::max(diagnosis.rounds, pair.round);
  }
  for (const auto& more : {without_repeats(std::move(findings)), limits_of(diagnosis, sites)}) {
    append(report.findings, more);
  }
  report.diagnosis = std::move(diagnosis);
  update_drain_list(report);
}

void update_drain_list(Report& report) {
  if (!report.diagnosis) return;
  std::set<std::string, decltype(&host_order)> drain(host_order);
  for (const Finding& finding : report.findings) {
    if (blames_a_host(finding)) drain.insert(finding.hosts.front());
    if (finding.kind == FindingKind::lost_gpus && finding.severity == Severity::error) {
      drain.insert(finding.hosts.begin(), finding.hosts.end());
    }
    if (!is_breakdown(finding)) continue;
    const auto hosts =
        finding.hosts.empty() ? hosts_of(report.ranks, finding.ranks) : finding.hosts;
    if (hosts.size() == 1) drain.insert(hosts.front());
  }
  report.diagnosis->drain.assign(drain.begin(), drain.end());
}

bool is_from_verdict(const Finding& finding) {
  const bool is_remark =
      finding.kind == FindingKind::tiers || finding.kind == FindingKind::noisy ||
      (finding.kind == FindingKind::limited && finding.severity == Severity::note);
  return is_cause(finding) || (is_remark && !finding.case_id);
}

}  // namespace collbench
