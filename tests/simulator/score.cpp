#include "tests/simulator/score.hpp"

#include <algorithm>
#include <optional>
#include <set>

namespace collbench::simulation {
namespace {

std::optional<Symptom> symptom_of(FindingKind kind) {
  const std::string_view name = name_in(kFindingKinds, kind);
  if (name.starts_with("slow_") || kind == FindingKind::tiers) return Symptom::slow;
  if (name.starts_with("dead_")) return Symptom::dead;
  if (name.starts_with("corrupt_")) return Symptom::corrupt;
  return std::nullopt;
}

std::optional<std::string> given_name_of(std::size_t leaf, const Fabric& fabric,
                                         const Topology& given) {
  const std::vector<Attachment> ports = fabric.attachments();
  std::multimap<std::string, std::size_t> ranks_by_host;
  for (const std::size_t rank : fabric.ranks_on(leaf)) {
    ranks_by_host.emplace(ports[rank].host, rank);
  }
  std::map<std::string, int> votes;
  for (const Attachment& entry : given.attachments) {
    const auto [first, last] = ranks_by_host.equal_range(entry.host);
    for (auto each = first; each != last; ++each) {
      const Attachment& port = ports[each->second];
      const bool is_port =
          entry.rank ? entry.rank == port.rank : !entry.guid || entry.guid == port.guid;
      if (is_port && entry.leaf) ++votes[*entry.leaf];
    }
  }
  if (votes.empty()) return std::nullopt;
  return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
}

/// What a finding has to name: these hosts or this subject. Neither, for a leaf that has no name.
struct Culprit {
  std::set<std::string> hosts;
  std::optional<Subject> subject;
};

Culprit culprit_of(const Fault& fault, const Fabric& fabric, const Topology& given) {
  const auto& hosts = fabric.hosts();
  switch (fault.info().part) {
    case Part::host:
      return {.hosts = {hosts[fault.index]}};
    case Part::adapter:
      return {.hosts = {hosts[fault.index / fabric.rails()]}};
    case Part::pair:
      return {.hosts = {hosts[fault.index], hosts[fault.peer]}};
    case Part::rail:
      return {.subject = Subject{SubjectType::rail, std::to_string(fault.index)}};
    case Part::spine:
      return {.subject = Subject{SubjectType::fabric}};
    case Part::uplinks:
    case Part::leaf:
      if (const auto name = given_name_of(fault.index, fabric, given)) {
        return {.subject = Subject{SubjectType::network_switch, *name}};
      }
  }
  return {};
}

bool names(const Finding& finding, const Culprit& culprit) {
  if (culprit.subject) return subject_of(finding) == *culprit.subject;
  return !culprit.hosts.empty() &&
         std::set(finding.hosts.begin(), finding.hosts.end()) == culprit.hosts;
}

}  // namespace

Counts& Counts::operator+=(const Counts& other) {
  faults += other.faults;
  named += other.named;
  only_warned += other.only_warned;
  false_errors += other.false_errors;
  wrong_drains += other.wrong_drains;
  return *this;
}

Score& Score::operator+=(const Score& other) {
  all += other.all;
  runs += other.runs;
  for (const auto& [kind, counts] : other.by_kind) by_kind[kind] += counts;
  return *this;
}

Score score(const Fabric& fabric, const std::vector<Fault>& faults, const Topology& given,
            const std::vector<Finding>& findings, const std::vector<std::string>& drain) {
  Score total{.runs = 1};
  std::set<const Finding*> matched;
  std::set<std::string> faulty_hosts;
  for (const Fault& fault : faults) {
    const Culprit culprit = culprit_of(fault, fabric, given);
    if (culprit.hosts.size() == 1) faulty_hosts.insert(*culprit.hosts.begin());
    std::set<Severity> severities;
    for (const Finding& finding : findings) {
      if (symptom_of(finding.kind) != fault.info().symptom || !names(finding, culprit)) continue;
      matched.insert(&finding);
      severities.insert(finding.severity);
    }
    const bool warned = severities.contains(Severity::warning);
    const bool named =
        severities.contains(Severity::error) || (warned && fault.kind == FaultKind::slow_rail);
    const Counts counts{1, named ? 1U : 0U, warned && !named ? 1U : 0U};
    total.by_kind[fault.kind] += counts;
    total.all += counts;
  }
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::error && !matched.contains(&finding)) {
      ++total.all.false_errors;
    }
  }
  const auto is_faulty = [&](const std::string& host) { return faulty_hosts.contains(host); };
  total.all.wrong_drains = std::ranges::all_of(drain, is_faulty) ? 0 : 1;
  for (auto& [kind, counts] : total.by_kind) {
    counts.false_errors = total.all.false_errors;
    counts.wrong_drains = total.all.wrong_drains;
  }
  return total;
}

}  // namespace collbench::simulation
