#include "collectives/diagnose/blame/saved.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/version.hpp"
#include "collectives/diagnose/blame/pair_logs.hpp"
#include "collectives/diagnose/blame/verdict.hpp"
#include "collectives/diagnose/topology/placement.hpp"

namespace collbench {
namespace {

Report blank_diagnosis(Diagnosis settings) {
  Report report{.status = Status::passed, .diagnosis = std::move(settings)};
  report.run.tool_version = version();
  report.run.command = "diagnose";
  return report;
}

bool is_of_one_host(const Report& report) {
  return !report.ranks.empty() && std::ranges::count(report.ranks, report.ranks[0].host,
                                                     &RankInfo::host) == std::ssize(report.ranks);
}

/// A joined report may hold diagnoses of single hosts, whose sites are ranks. Takes them out.
std::vector<Report> take_lone_hosts(Report& report) {
  if (is_of_one_host(report)) return {};
  const auto lone = std::stable_partition(
      report.pairs.begin(), report.pairs.end(), [](const PairMeasurement& pair) {
        return pair.from != pair.to || !pair.from_rank || !pair.to_rank ||
               pair.test.starts_with(kInsideTest);
      });
  std::map<std::string, std::vector<PairMeasurement>> by_host;
  for (auto pair = lone; pair != report.pairs.end(); ++pair) by_host[pair->from].push_back(*pair);
  report.pairs.erase(lone, report.pairs.end());

  std::vector<Report> parts;
  for (auto& [host, pairs] : by_host) {
    Report& part = parts.emplace_back(blank_diagnosis(report.diagnosis.value_or(Diagnosis())));
    part.run.source = report.run.source;
    std::set<int> ranks;
    for (const PairMeasurement& pair : pairs) {
      ranks.insert({pair.from_rank.value_or(0), pair.to_rank.value_or(0)});
    }
    for (const int rank : ranks) part.ranks.push_back({.rank = rank, .host = host});
    part.pairs = std::move(pairs);
  }
  return parts;
}

void judge(Report& report, std::optional<double> threshold, const std::optional<Topology>& fabric) {
  if (threshold) report.diagnosis->threshold = *threshold;
  if (fabric) report.topology = place_in(*fabric, attachments_of(report), report.run.node_names);
  judge_pairs(report);

  const auto died = [](const PairMeasurement& pair) { return pair.status == PairStatus::failed; };
  if (report.status == Status::incomplete) {
    report.findings.push_back(make_finding(Reason::diagnosis_incomplete));
  } else if (!report.pairs.empty() && std::ranges::all_of(report.pairs, died)) {
    report.findings.push_back(make_finding(Reason::all_tests_died));
  }
}

/// Its tests get names of their own, so they stay apart when the joined report is read again.
void mark_origin(Report& part, std::size_t number) {
  const std::string origin =
      fmt::format("diagnosis {}{}", number, part.run.source ? ", from " + *part.run.source : "");
  for (PairMeasurement& pair : part.pairs) pair.test += " in " + origin;
  for (Finding& finding : part.findings) finding.evidence["origin"] = origin;
}

Report joined(std::vector<Report> parts) {
  if (parts.size() == 1) return std::move(parts.front());
  const Diagnosis first = parts.front().diagnosis.value_or(Diagnosis());
  Diagnosis all{.depth = first.depth, .threshold = first.threshold};
  Report report = blank_diagnosis(all);
  std::size_t number = 0;
  for (Report& part : parts) {
    const Diagnosis own = part.diagnosis.value_or(Diagnosis());
    if (!part.pairs.empty()) all.threshold = std::min(all.threshold, own.threshold);
    all.rounds = std::max(all.rounds, own.rounds);
    all.pairs_tested += own.pairs_tested;
    all.pairs_possible += own.pairs_possible;
    mark_origin(part, ++number);
    report.run.node_names.merge(part.run.node_names);
    append(report.pairs, std::move(part.pairs));
    append(report.findings, std::move(part.findings));
    if (report.ranks.empty() && !is_of_one_host(part)) {
      report.ranks = std::move(part.ranks);
      report.topology = std::move(part.topology);
    }
  }
  report.diagnosis = std::move(all);
  update_drain_list(report);
  return report;
}

bool has_evidence(const Report& report) {
  return !report.pairs.empty() ||
         std::ranges::count(report.findings, FindingKind::wrong_data, &Finding::kind) > 0;
}

}  // namespace

Report diagnose_saved(std::vector<Report> reports, std::optional<double> threshold,
                      const std::optional<Topology>& fabric) {
  std::vector<Report> parts, logs;
  for (Report& report : reports) {
    if (report.diagnosis) append(parts, take_lone_hosts(report));
    (report.diagnosis ? parts : logs).push_back(std::move(report));
  }
  if (!logs.empty()) {
    LoggedPairs logged = pairs_in_logs(logs);
    Report& part = parts.emplace_back(blank_diagnosis({.depth = "logs"}));
    part.pairs = std::move(logged.pairs);
    part.findings = std::move(logged.findings);
  }
  if (std::ranges::none_of(parts, has_evidence)) {
    throw UsageError(
        "these files contain no measurement of a pair of hosts. Use a report of 'collbench "
        "diagnose', or nccl-tests logs of two hosts each, with their 'Rank ... on HOST' lines.");
  }
  // Each launch is judged apart, or one from a good day would clear the faults of a bad one.
  for (Report& part : parts) judge(part, threshold, fabric);
  Report report = joined(std::move(parts));
  set_status(report);
  return report;
}

}  // namespace collbench
