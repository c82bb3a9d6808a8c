#include "collectives/results/finding.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "collectives/core/host_list.hpp"

namespace collbench {

Finding make_finding(Reason reason, Evidence evidence, std::vector<int> ranks,
                     std::vector<std::string> hosts) {
  const ReasonInfo& info = kReasons[static_cast<std::size_t>(reason)];
  std::erase_if(evidence, [](const auto& item) { return item.second == EvidenceValue(); });
  evidence["reason"] = info.name;
  return {.kind = info.kind,
          .severity = info.severity,
          .ranks = std::move(ranks),
          .hosts = std::move(hosts),
          .evidence = std::move(evidence)};
}

std::optional<Reason> reason_of(const Finding& finding) {
  const auto name = evidence_as<std::string>(finding.evidence, "reason");
  const auto* const found = std::ranges::find(kReasons, name, &ReasonInfo::name);
  return found == kReasons.end() ? std::nullopt : std::optional(found->value);
}

Subject subject_of(const Finding& finding) {
  if (finding.subject) return *finding.subject;
  const bool is_about_paths =
      finding.kind == FindingKind::slow_link || finding.kind == FindingKind::dead_link ||
      finding.kind == FindingKind::corrupt_link || finding.kind == FindingKind::tiers;
  if (is_about_paths && finding.hosts.empty()) return {SubjectType::fabric};
  if (is_about_paths && finding.kind != FindingKind::tiers && finding.hosts.size() == 2) {
    return {SubjectType::link, finding.ranks.size() == 2
                                   ? fmt::format("{}", fmt::join(finding.ranks, "/"))
                                   : fmt::format("{}", fmt::join(finding.hosts, "/"))};
  }
  if (!finding.ranks.empty()) {
    return {SubjectType::rank, fmt::format("{}", fmt::join(finding.ranks, ","))};
  }
  if (!finding.hosts.empty()) return {SubjectType::host, host_list(finding.hosts)};
  if (finding.case_id) return {SubjectType::test_case, *finding.case_id};
  return {};
}

}  // namespace collbench
