#include "reporters/writers/finding_groups.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "collectives/core/append.hpp"

namespace collbench {
namespace {

/// Equal for findings with one cause.
struct Cause {
  FindingKind kind;
  Severity severity;
  std::vector<int> ranks;
  std::vector<std::string> hosts;
  std::optional<std::string> case_id;
  std::map<std::string, decltype(EvidenceValue::value)> evidence;

  bool operator<(const Cause& other) const {
    const auto fields = [](const Cause& of) {
      return std::tie(of.kind, of.severity, of.ranks, of.hosts, of.case_id, of.evidence);
    };
    return fields(*this) < fields(other);
  }
};

/// Empty for a finding that stands alone.
std::optional<Cause> cause_of(const Finding& finding) {
  Cause cause{finding.kind, finding.severity};
  const auto keep = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      const auto found = finding.evidence.find(name);
      if (found != finding.evidence.end()) cause.evidence[name] = found->second.value;
    }
  };
  keep({"origin"});
  if (is_wrong_case(finding)) {
    if (!blamed_algorithm(finding).empty()) {
      keep({"algorithm"});
    } else if (finding.hosts.size() == 1) {
      cause.hosts = finding.hosts;
    } else if (!finding.ranks.empty()) {
      cause.ranks = finding.ranks;
    } else {
      keep({"reason"});
    }
    return cause;
  }
  if (!reason_of(finding)) return std::nullopt;
  if (finding.kind == FindingKind::cliff) {
    keep({"reason"});
    // Collectives round one size differently.
    cause.evidence["size"] = std::int64_t(std::bit_width(
        std::uint64_t(evidence_as<std::int64_t>(finding.evidence, "size_bytes") - 1)));
  } else if (finding.kind == FindingKind::below_expectation && finding.case_id) {
    keep({"reason", "layout"});
    cause.hosts = finding.hosts;
  } else if (finding.subject || !finding.affected_hosts.empty()) {
    return std::nullopt;
  } else {
    cause.case_id = finding.case_id;
    for (const auto& [name, value] : finding.evidence) cause.evidence[name] = value.value;
  }
  return cause;
}

/// How surely a wrong result names its suspect. Any other finding counts as sure.
enum class Certainty : std::uint8_t {
  sure,
  receiver_or_sender,  // only one rank got that data
  open,                // as when only the root of a reduce receives any
};

Certainty certainty_of(const Finding& finding) {
  if (!is_wrong_case(finding) || !blamed_algorithm(finding).empty()) return Certainty::sure;
  if (finding.ranks.empty()) return Certainty::open;
  return finding.evidence.contains("sender") ? Certainty::receiver_or_sender : Certainty::sure;
}

/// Finds the suspect of other wrong results that also explains one whose blame is not sure.
class SuspectSearch {
 public:
  SuspectSearch(const Report& report, const std::vector<FindingGroup>& groups) : report_(report) {
    for (std::size_t index = 0; index < groups.size(); ++index) {
      const FindingGroup& group = groups[index];
      if (!is_wrong_case(group.first()) || !blamed_algorithm(group.first()).empty()) continue;
      for (const int rank : group.ranks) {
        group_of_rank_.emplace(rank_in(group.first(), rank), index);
      }
      for (const Finding* member : group.members) symptoms_.emplace(index, reason_of(*member));
    }
    if (group_of_rank_.empty()) return;
    for (const Result& result : report.results) {
      if (failed(result)) layout_of_case_.emplace(result.case_id, result.key.layout);
    }
  }

  /// The one group whose suspect could have caused it, if the symptom fits.
  std::optional<std::size_t> group_for(const Finding& finding) const {
    std::set<std::size_t> candidates;
    for (const int rank : possible_causes(finding)) {
      const auto found = group_of_rank_.find(rank_in(finding, rank));
      if (found != group_of_rank_.end()) candidates.insert(found->second);
    }
    if (candidates.size() != 1) return std::nullopt;
    const std::size_t group = *candidates.begin();
    const std::optional<Reason> symptom = reason_of(finding);
    // These two may come from the library's arithmetic, unless the suspect showed them too.
    const bool is_own_cause = symptom == Reason::low_precision || symptom == Reason::nan;
    if (is_own_cause && !symptoms_.contains({group, symptom})) return std::nullopt;
    return group;
  }

 private:
  /// The findings may come from several reports, and a rank's number holds only within one.
  using Rank = std::pair<std::string, int>;

  static Rank rank_in(const Finding& finding, int rank) {
    return {evidence_as<std::string>(finding.evidence, "origin"), rank};
  }

  std::vector<int> possible_causes(const Finding& finding) const {
    if (certainty_of(finding) == Certainty::receiver_or_sender) {
      return {finding.ranks.front(), int(evidence_as<std::int64_t>(finding.evidence, "sender"))};
    }
    const auto name = layout_of_case_.find(finding.case_id.value_or(""));
    if (name == layout_of_case_.end()) return {};
    const auto layout = std::ranges::find(report_.layouts, name->second, &Layout::name);
    const auto index = std::size_t(evidence_as<std::int64_t>(finding.evidence, "group"));
    if (layout == report_.layouts.end() || index >= layout->groups.size()) return {};
    return layout->groups[index];
  }

  const Report& report_;
  std::map<Rank, std::size_t> group_of_rank_;
  std::set<std::pair<std::size_t, std::optional<Reason>>> symptoms_;
  std::unordered_map<std::string, std::string> layout_of_case_;
};

}  // namespace

void FindingGroup::add(const Finding& finding) {
  members.push_back(&finding);
  ranks.insert(finding.ranks.begin(), finding.ranks.end());
  for (const std::string& host : finding.hosts) append_once(hosts, host);
}

bool is_wrong_case(const Finding& finding) {
  // A log has one finding for all the wrong cases of a test.
  return finding.kind == FindingKind::wrong_data && finding.case_id.has_value() &&
         reason_of(finding) != Reason::log_wrong_data;
}

std::string blamed_algorithm(const Finding& finding) {
  const auto algorithm = evidence_as<std::string>(finding.evidence, "algorithm");
  return algorithm == kDefaultAlgorithm ? "" : algorithm;
}

std::vector<FindingGroup> group_findings(const Report& report) {
  std::vector<FindingGroup> groups;
  std::map<Cause, std::size_t> places;
  for (const Certainty certainty :
       {Certainty::sure, Certainty::receiver_or_sender, Certainty::open}) {
    const SuspectSearch search(report, groups);
    for (const Finding& finding : report.findings) {
      if (certainty_of(finding) != certainty) continue;
      if (const std::optional<std::size_t> explained = search.group_for(finding)) {
        groups[*explained].members.push_back(&finding);
        continue;
      }
      std::size_t place = groups.size();
      if (std::optional<Cause> cause = cause_of(finding)) {
        place = places.try_emplace(std::move(*cause), place).first->second;
      }
      if (place == groups.size()) groups.emplace_back();
      groups[place].add(finding);
    }
  }
  std::ranges::sort(groups, {}, [](const FindingGroup& group) { return &group.first(); });
  return groups;
}

}  // namespace collbench
