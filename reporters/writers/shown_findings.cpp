#include "reporters/writers/shown_findings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/results/finding_wording.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostHostsNamed = 12;
constexpr std::size_t kMostCasesNamed = 2;

std::string some_hosts(const std::vector<std::string>& hosts) {
  constexpr std::size_t kLongestList = 64;
  if (hosts.size() <= kMostHostsNamed) return join_some(hosts, kMostHostsNamed);
  const std::string list = host_list(hosts);
  return list.size() <= kLongestList ? list : join_some(hosts, kMostHostsNamed);
}

/// "rank 1 on node1".
std::string describe_suspects(const std::vector<int>& ranks,
                              const std::vector<std::string>& hosts) {
  std::vector<std::string> suspects;
  if (!ranks.empty()) suspects.push_back(some_ranks(ranks));
  if (!hosts.empty()) suspects.push_back(some_hosts(hosts));
  return fmt::format("{}", fmt::join(suspects, " on "));
}

void add_line(std::vector<std::string>& lines, std::string_view label, const std::string& text) {
  if (!text.empty()) lines.push_back(fmt::format("{}: {}", label, text));
}

void add_cause_lines(std::vector<std::string>& lines, const Finding& finding) {
  for (const auto& cause : evidence_as<EvidenceValue::Texts>(finding.evidence, "likely_causes")) {
    add_line(lines, "Likely cause", cause);
  }
}

std::set<std::string> case_ids_of(std::span<const Finding* const> findings) {
  std::set<std::string> ids;
  for (const Finding* finding : findings) {
    if (finding->case_id) ids.insert(*finding->case_id);
  }
  return ids;
}

std::string cases_text(const Report& report, const std::set<std::string>& ids) {
  std::vector<const Result*> results;
  for (const Result& result : report.results) {
    if (ids.contains(result.case_id)) results.push_back(&result);
  }
  if (results.size() >= ids.size()) return summarise_cases(results);
  return join_some(std::vector(ids.begin(), ids.end()), kMostCasesNamed);
}

/// Who or what is at fault comes first, and one case serves as the example.
ShownFinding show_wrong_cases(const Report& report, const FindingGroup& group) {
  const Finding& first = group.first();
  ShownFinding shown = show_finding(first);
  const std::set<std::string> ids = case_ids_of(group.members);
  const std::vector<int> ranks(group.ranks.begin(), group.ranks.end());
  const std::string algorithm = blamed_algorithm(first);
  if (ids.size() == 1 && (ranks.empty() || !algorithm.empty())) return shown;

  const std::string cases = counted(ids.size(), "case");
  const std::string example = std::exchange(shown.message, {});
  if (!algorithm.empty()) {
    shown.message = fmt::format("the algorithm {} returned wrong data in {}.", algorithm, cases);
  } else if (ranks.empty()) {
    shown.message = fmt::format("{} returned wrong data, and no single rank stands out.", cases);
  } else {
    shown.message =
        fmt::format("{} {} probably faulty: {} returned wrong data.",
                    describe_suspects(ranks, group.hosts), ranks.size() == 1 ? "is" : "are", cases);
  }
  shown.details.clear();
  add_cause_lines(shown.details, first);
  if (ids.size() > 1) add_line(shown.members, "Cases", cases_text(report, ids));
  add_line(shown.members, ids.size() > 1 ? "Example" : "Case", example);
  add_line(shown.members, "At", first.at.value_or(""));
  return shown;
}

ShownFinding show_group(const Report& report, const FindingGroup& group) {
  if (is_wrong_case(group.first())) return show_wrong_cases(report, group);
  ShownFinding shown = show_finding(group.first());
  if (group.members.size() == 1) return shown;
  FindingGroup others;
  for (const Finding* member : std::span(group.members).subspan(1)) others.add(*member);
  std::set<std::string> ids = case_ids_of(others.members);
  ids.erase(group.first().case_id.value_or(""));
  if (!ids.empty()) {
    add_line(shown.members, "Also in " + counted(ids.size(), "other case"),
             cases_text(report, ids));
  } else {
    add_line(shown.members, "The same for",
             describe_suspects({others.ranks.begin(), others.ranks.end()}, others.hosts));
  }
  return shown;
}

/// "The JSON report has 12 more findings: 10 errors (slow_host on n[3-12]) and 2 notes (tiers)."
std::string describe_rest(std::span<const FindingGroup* const> groups) {
  constexpr std::size_t kMostKinds = 3;
  std::vector<std::string> parts;
  for (const auto& severity : kSeverities) {
    std::vector<std::string> suspects;
    std::vector<std::string> kinds;
    std::size_t count = 0;
    for (const FindingGroup* group : groups) {
      if (group->first().severity != severity.value) continue;
      ++count;
      append_once(kinds, std::string(name_in(kFindingKinds, group->first().kind)));
      for (const std::string& host : group->hosts) append_once(suspects, host);
    }
    if (count == 0) continue;
    const std::string hosts = severity.value == Severity::error ? some_hosts(suspects) : "";
    parts.push_back(fmt::format("{} ({}{}{})", counted(count, severity.name),
                                join_some(kinds, kMostKinds), hosts.empty() ? "" : " on ", hosts));
  }
  return fmt::format("The JSON report has {}: {}.", counted(groups.size(), "more finding"),
                     join_words(parts));
}

}  // namespace

Tone ShownFinding::tone() const {
  if (severity == Severity::error) return Tone::bad;
  return severity == Severity::warning ? Tone::warning : Tone::plain;
}

std::vector<std::string> ShownFinding::lines(const ShownFinding* above) const {
  std::vector<std::string> all = details;
  all.insert(all.end(), members.begin(), members.end());
  add_line(all, "From", origin);
  if (!advice.empty() && (above == nullptr || above->advice != advice)) {
    all.push_back("Next: " + advice);
  }
  return all;
}

ShownFinding show_finding(const Finding& finding) {
  ShownFinding shown{.severity = finding.severity,
                     .title = fmt::format("{}: {}", name_in(kSeverities, finding.severity),
                                          name_in(kFindingKinds, finding.kind)),
                     .message = message_of(finding),
                     .origin = evidence_as<std::string>(finding.evidence, "origin"),
                     .advice = advice_of(finding)};
  const auto add = [&](std::string_view label, const std::string& text) {
    add_line(shown.details, label, text);
  };
  if (!message_names(finding, "case")) add("Case", finding.case_id.value_or(""));
  if (!message_names(finding, "suspects") && !message_names(finding, "hosts")) {
    add("Suspects", describe_suspects(finding.ranks, finding.hosts));
  }
  add("Affected", some_hosts(finding.affected_hosts));
  add_cause_lines(shown.details, finding);
  add("Test", evidence_as<std::string>(finding.evidence, "test"));
  if (const auto count = evidence_as<std::int64_t>(finding.evidence, "agreeing_tests")) {
    add("Also shown by", counted(static_cast<std::size_t>(count), "other test"));
  }
  add("At", finding.at.value_or(""));
  return shown;
}

/// The first few of each kind come before the repeats of any, and notes come last.
RankedFindings::RankedFindings(const Report& report) : report_(report) {
  constexpr std::size_t kSureOfEachKind = 2;
  std::map<std::pair<Severity, FindingKind>, std::size_t> seen;
  for (FindingGroup& group : group_findings(report)) {
    const Finding& first = group.first();
    const bool is_repeat = ++seen[{first.severity, first.kind}] > kSureOfEachKind;
    const Place place{first.severity == Severity::note, is_repeat, first.severity};
    groups_.emplace(place, std::move(group));
  }
}

ShownFindings RankedFindings::show(std::size_t most) const {
  std::vector<const FindingGroup*> chosen, rest;
  for (const auto& [place, group] : groups_) {
    (chosen.size() < most ? chosen : rest).push_back(&group);
  }
  std::ranges::sort(chosen, {}, [](const FindingGroup* group) {
    return std::pair(group->first().severity, &group->first());
  });
  ShownFindings findings{.left_out = rest.size()};
  findings.shown.reserve(chosen.size());
  for (const FindingGroup* group : chosen) findings.shown.push_back(show_group(report_, *group));
  if (!rest.empty()) findings.rest = describe_rest(rest);
  return findings;
}

std::string summarise_cases(std::span<const Result* const> results) {
  constexpr std::size_t kMostCollectives = 20;
  std::vector<std::string> ids, collectives, ops, types, layouts;
  for (const Result* result : results) {
    if (results.size() <= kMostCasesNamed) ids.push_back(result->case_id);
    append_once(collectives, result->key.collective);
    append_once(layouts, result->key.layout);
    append_once(ops, result->key.op.value_or(""));
    append_once(types, result->key.dtype.value_or(""));
  }
  if (results.size() <= kMostCasesNamed) return join_words(ids);
  std::vector<std::string> parts{some_of(collectives, kMostCollectives)};
  // An op or a type that all cases share may be the cause.
  if (ops.size() == 1 && !ops.front().empty()) parts.push_back(ops.front());
  if (types.size() == 1 && !types.front().empty()) parts.push_back(types.front());
  if (std::string sizes = describe_sizes(results); !sizes.empty()) parts.push_back(sizes);
  parts.push_back("in " + some_of(layouts));
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace collbench
