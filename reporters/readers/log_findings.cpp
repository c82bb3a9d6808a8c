#include "reporters/readers/log_findings.hpp"

#include <algorithm>
#include <set>

namespace collbench::logs {
namespace {

/// A finding that says how far the test got.
Finding about_end(Reason reason, const LoggedTest& test) {
  const std::vector<Result>& results = test.report.results;
  Finding finding = make_finding(
      reason, {{"collective", test.collective},
               {"last_case", results.empty() ? EvidenceValue() : results.back().case_id}});
  if (!test.death) return finding;
  finding.evidence["error"] = test.death->quote;
  // The launcher counts processes, and one process of nccl-tests may hold several ranks.
  if (test.death->rank && test.tool != Tool::nccl_tests) finding.ranks = {*test.death->rank};
  if (test.death->host) finding.hosts = {*test.death->host};
  return finding;
}

std::optional<Finding> wrong_data(const LoggedTest& test) {
  std::vector<const Result*> wrong;
  for (const Result& result : test.report.results) {
    if (result.status == ResultStatus::wrong) wrong.push_back(&result);
  }
  if (wrong.empty() && !test.says_wrong) return std::nullopt;
  Finding finding = make_finding(Reason::log_wrong_data);
  if (wrong.empty()) return finding;
  finding.case_id = wrong.front()->case_id;
  finding.evidence["case_count"] = wrong.size();
  if (wrong.size() > 1) finding.evidence["last_case"] = wrong.back()->case_id;
  return finding;
}

Finding several_worlds(const Report& report) {
  std::set<std::string> hosts;
  for (const RankInfo& rank : report.ranks) hosts.insert(rank.host);
  return make_finding(Reason::log_several_worlds, {}, {}, {hosts.begin(), hosts.end()});
}

void add_limits(LoggedTest& test) {
  Report& report = test.report;
  const auto any = [&](const auto& holds) { return std::ranges::any_of(report.results, holds); };
  const auto add = [&](Reason reason, Evidence evidence = {}) {
    report.findings.push_back(make_finding(reason, std::move(evidence)));
  };
  if (any([](const Result& result) { return result.key.strategy == kSizePerRank; })) {
    add(Reason::log_lacks_rank_count);
  }
  if (report.run.world_size == 1) add(Reason::log_single_rank);
  if (any([](const Result& result) { return !result.time_us.mean && result.algbw_gbytes_s; })) {
    add(Reason::log_enqueue_times);
  }
  if (test.broken_rows > 0) add(Reason::log_broken_rows, {{"row_count", test.broken_rows}});
  if (const UnknownRows& rows = test.unknown_rows; rows.count > 0) {
    add(Reason::log_unknown_table, {{"row_count", rows.count}, {"row", rows.first}});
  }
  if (test.empty_rows > 0) add(Reason::log_empty_rows, {{"row_count", test.empty_rows}});
}

}  // namespace

Finding unnamed_collective(const std::optional<std::string>& deduced) {
  return make_finding(deduced ? Reason::log_collective_deduced : Reason::log_collective_unknown,
                      {{"collective", deduced}});
}

Report judged(LoggedTest test) {
  Report& report = test.report;
  if (const auto finding = wrong_data(test)) report.findings.push_back(*finding);
  if (test.several_worlds) report.findings.push_back(several_worlds(report));
  if (test.death) {
    report.findings.push_back(
        about_end(test.timed_out ? Reason::log_timed_out : Reason::log_died, test));
  }
  if (test.says_slow) report.findings.push_back(make_finding(Reason::log_too_slow));
  add_limits(test);
  set_status(report);

  const bool otherwise_fine = report.status == Status::passed || report.status == Status::slow;
  const bool measured = std::ranges::any_of(
      report.results, [](const Result& result) { return result.status != ResultStatus::skipped; });
  if (test.death || (test.has_ended() && measured)) return std::move(report);
  // With no footer, a test that has no rows at all was cut off before the first.
  const bool ended = test.footers > 0 || (test.has_ended() && test.unknown_rows.count > 0);
  report.findings.push_back(about_end(ended ? Reason::log_empty : Reason::log_cut_off, test));
  set_status(report);
  if (otherwise_fine && !ended) report.status = Status::incomplete;
  return std::move(report);
}

}  // namespace collbench::logs
