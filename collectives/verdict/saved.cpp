#include "collectives/verdict/saved.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "collectives/analysis/host_list.hpp"
#include "collectives/core/version.hpp"
#include "collectives/verdict/pair_logs.hpp"
#include "collectives/verdict/verdict.hpp"

namespace collbench {
namespace {

template <class Item>
void append(std::vector<Item>& items, std::vector<Item> more) {
  std::ranges::move(more, std::back_inserter(items));
}

/// The hosts of the pairs, in the order of the ranks if those are known, and else by name.
std::vector<Site> sites_in(const Report& report) {
  std::set<std::string, decltype(&host_order)> unlisted(host_order);
  for (const PairMeasurement& pair : report.pairs) {
    unlisted.insert(pair.from);
    unlisted.insert(pair.to);
  }
  std::vector<Site> sites = sites_of(report.ranks);
  for (const Site& site : sites) unlisted.erase(site.host);
  if (!unlisted.empty() && !sites.empty() && sites[0].rank) sites = {{sites[0].host, {}}};
  for (const std::string& host : unlisted) sites.push_back({host, {}});
  return sites;
}

/// Each launch is judged apart, or one from a good day would clear the faults of a bad one.
Report merged(std::vector<Report> diagnoses) {
  if (diagnoses.size() == 1) return std::move(diagnoses.front());
  Report report;
  report.run.tool_version = version();
  report.run.command = "diagnose";
  for (Report& saved : diagnoses) {
    for (PairMeasurement& pair : saved.pairs) pair.test += " in " + saved.run.source.value_or("");
    append(report.pairs, std::move(saved.pairs));
    append(report.findings, std::move(saved.findings));
    if (report.ranks.empty()) report.ranks = std::move(saved.ranks);
  }
  return report;
}

}  // namespace

Report diagnose_saved(std::vector<Report> reports, std::optional<double> threshold) {
  std::vector<Report> diagnoses, logs;
  for (Report& report : reports) {
    (report.diagnosis ? diagnoses : logs).push_back(std::move(report));
  }
  Diagnosis settings{.depth = "logs"};
  if (!diagnoses.empty()) settings = diagnoses.front().diagnosis.value_or(settings);
  const bool unfinished = std::ranges::count(diagnoses, Status::incomplete, &Report::status) > 0;

  Report report = merged(std::move(diagnoses));
  std::erase_if(report.findings, is_from_verdict);
  LoggedPairs logged = pairs_in_logs(logs);
  append(report.pairs, std::move(logged.pairs));
  append(report.findings, std::move(logged.findings));
  if (report.pairs.empty()) {
    throw UsageError(
        "these files hold no measurement of a pair of hosts. Give a report of `collbench "
        "diagnose`, or nccl-tests logs of two hosts each, with their 'Rank ... on HOST' lines.");
  }
  add_verdict(report, sites_in(report), settings.depth, threshold.value_or(settings.threshold));

  const auto died = [](const PairMeasurement& pair) { return pair.status == PairStatus::failed; };
  if (unfinished || std::ranges::all_of(report.pairs, died)) {
    report.findings.push_back({.kind = FindingKind::failed_test,
                               .message = unfinished
                                              ? "the saved diagnosis was cut off before its end"
                                              : "every test died, so nothing was measured",
                               .advice = "Run `collbench diagnose` on the cluster."});
  }
  settle(report);
  return report;
}

}  // namespace collbench
