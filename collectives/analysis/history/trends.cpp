#include "collectives/analysis/history/trends.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "collectives/analysis/history/baselines.hpp"
#include "collectives/analysis/history/changes.hpp"
#include "collectives/analysis/history/steps.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/results/trend.hpp"

namespace collbench {
namespace {

Reason reason_for(const LevelChange& change) {
  if (change.when.is_gradual()) {
    return change.is_slower ? Reason::drift_slower : Reason::drift_faster;
  }
  return change.is_slower ? Reason::step_slower : Reason::step_faster;
}

/// The run by which every case has made up at least half of what it lost in the first change.
std::optional<std::size_t> end_of_slowdown(std::span<const LevelChange> changes) {
  std::map<std::size_t, double> still_slow;  // each case's halfway time
  for (const CaseMove& move : changes.front().moves) {
    still_slow[move.index] = std::sqrt(move.before_us * move.after_us);
  }
  // A few of the cases may have been counted in by chance, or be missed on their way back.
  const std::size_t few = still_slow.size() / 10;
  for (const LevelChange& later : changes.subspan(1)) {
    for (const CaseMove& move : later.moves) {
      const auto found = still_slow.find(move.index);
      if (found != still_slow.end() && move.after_us < found->second) still_slow.erase(found);
    }
    if (still_slow.size() <= few) return later.when.last;
  }
  return std::nullopt;
}

/// Of the first of the changes.
Finding finding_for(std::span<const LevelChange> changes, std::span<const CaseHistory> cases,
                    const Runs& runs) {
  const LevelChange& change = changes.front();
  std::vector<const Result*> moved;
  std::vector<std::string> ids;
  std::vector<double> shares;
  for (const CaseMove& move : change.moves) {
    moved.push_back(cases[move.index].result);
    ids.push_back(moved.back()->case_id);
    shares.push_back(std::abs(move.after_us / move.before_us - 1));
  }
  const Report& first = *runs[change.when.first];
  Evidence evidence{{"change_share", median_of(shares)},
                    {"case_count", ids.size()},
                    {"cases", ids},
                    {"moved", describe_cases(moved)},
                    {"before_us", change.moves.front().before_us},
                    {"after_us", change.moves.front().after_us},
                    {"first_run", launch_name(first)},
                    {"series", first.history.value().series}};
  if (change.when.is_gradual()) {
    evidence["last_run"] = launch_name(*runs[change.when.last]);
    evidence["run_count"] = change.when.last + 1 - change.when.first;
  } else {
    add_changes(evidence, environment_changes(first, std::span(runs).first(change.when.first)));
  }
  const auto end = change.is_slower ? end_of_slowdown(changes) : std::nullopt;
  if (end) evidence["until"] = launch_name(*runs[*end]);
  if (change.is_slower) evidence["lasts"] = !end;

  Finding finding = make_finding(reason_for(change), std::move(evidence));
  finding.case_id = ids.front();
  finding.at = first.run.started_at;
  if (end) finding.severity = Severity::note;
  return finding;
}

/// Logs with no time and with other hosts each, as from a test of all pairs, are in no order.
bool is_a_history(const Runs& runs) {
  const auto is_dated = [](const Report* run) { return run->run.started_at.has_value(); };
  const auto has_same_hosts = [&](const Report* run) {
    return std::ranges::equal(run->ranks, runs.front()->ranks, {}, &RankInfo::host,
                              &RankInfo::host);
  };
  return std::ranges::all_of(runs, is_dated) || std::ranges::all_of(runs, has_same_hosts);
}

void analyse_series(const std::vector<Report*>& series) {
  const Runs runs(series.begin(), series.end());
  if (!is_a_history(runs)) return;
  std::vector<std::vector<EnvironmentChange>> environment = changes_from_run_to_run(runs);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    series[i]->history.value().changes = std::move(environment[i]);
  }
  const std::vector<CaseHistory> cases = match_cases(runs);
  const std::vector<LevelChange> changes = find_level_changes(cases, latest_change(runs));
  for (std::size_t i = 0; i < changes.size(); ++i) {
    std::vector<Finding>& findings = series[changes[i].when.first]->findings;
    findings.push_back(finding_for(std::span(changes).subspan(i), cases, runs));
    std::ranges::stable_sort(findings, {}, &Finding::severity);
  }
}

}  // namespace

void add_histories(std::span<Report> reports) {
  Runs runs;
  for (const Report& report : reports) runs.push_back(&report);
  sort_by_start(runs);
  const std::vector<std::string> names = series_names(runs);

  std::map<std::string, std::vector<Report*>> series;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    Report& report = reports[static_cast<std::size_t>(runs[i] - reports.data())];
    std::erase_if(report.findings, is_trend);
    report.history = History{names[i]};
    // A copy would look like a second run with no noise.
    std::vector<Report*>& earlier = series[names[i]];
    const auto is_original = [&](const Report* other) { return same_launch(*other, report); };
    if (std::ranges::none_of(earlier, is_original)) earlier.push_back(&report);
  }
  for (const auto& entry : series) analyse_series(entry.second);
}

}  // namespace collbench
