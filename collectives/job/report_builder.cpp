#include "collectives/job/report_builder.hpp"

#include <algorithm>
#include <tuple>

#include "collectives/analysis/sweeps/conclusions.hpp"
#include "collectives/core/append.hpp"

namespace collbench {

namespace {

Result& row_for(Report& report, const Result& row) {
  const auto found = std::ranges::find(report.results, row.case_id, &Result::case_id);
  return found != report.results.end() ? *found : report.results.emplace_back(row);
}

bool is_from_watchdog(const Finding& finding) {
  return finding.kind == FindingKind::hang || finding.kind == FindingKind::lost_rank;
}

}  // namespace

const Report* ReportBuilder::report() {
  const std::lock_guard lock(mutex_);
  return has_ended_early_ ? nullptr : &report_;
}

const Report* ReportBuilder::edit(const Change& change) {
  const std::lock_guard lock(mutex_);
  if (has_ended_early_) return nullptr;
  change(report_);
  report_.run.duration_s = elapsed_s();
  running_case_.reset();
  wrong_case_.reset();
  return &report_;
}

void ReportBuilder::set_running_case(std::optional<Result> row) {
  const std::lock_guard lock(mutex_);
  running_case_ = std::move(row);
}

void ReportBuilder::set_wrong_case(Result row, std::vector<Finding> findings) {
  const std::lock_guard lock(mutex_);
  if (!wrong_case_) wrong_case_.emplace(std::move(row), std::vector<Finding>());
  append(wrong_case_->second, std::move(findings));
}

bool ReportBuilder::close() {
  const std::lock_guard lock(mutex_);
  return is_closed_ = !has_ended_early_;
}

std::vector<Finding> ReportBuilder::earlier_findings() {
  const std::lock_guard lock(mutex_);
  return report_.findings;
}

std::optional<Report> ReportBuilder::end_early(const EarlyEnd& end) {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return std::nullopt;
  has_ended_early_ = true;
  Report report = report_;
  add_findings(report, end, running_case_ ? std::optional(running_case_->case_id) : std::nullopt);
  add_wrong_case(report);
  mark_running_case(report, end);
  report.run.duration_s = elapsed_s();
  return report;
}

void ReportBuilder::add_wrong_case(Report& report) const {
  if (!wrong_case_) return;
  row_for(report, wrong_case_->first).status = ResultStatus::wrong;
  append(report.findings, wrong_case_->second);
}

void ReportBuilder::mark_running_case(Report& report, const EarlyEnd& end) const {
  if (!running_case_ || end.signal != 0 || end.findings.empty()) return;
  Result& row = row_for(report, *running_case_);
  if (row.status == ResultStatus::wrong) return;
  const Finding& cause = end.findings.front();
  const bool hung = is_from_watchdog(cause) && reason_of(cause) != Reason::call_failed;
  row.status = hung ? ResultStatus::hung : ResultStatus::failed;
  row.reason =
      hung ? "the job hung or lost a rank during this case" : "a rank failed during this case";
}

void name_hosts(Report& report) {
  for (Finding& finding : report.findings) {
    // The watchdog knows only real hosts, and the report may have virtual ones.
    if (!finding.ranks.empty() && (finding.hosts.empty() || is_from_watchdog(finding))) {
      if (auto hosts = hosts_of(report.ranks, finding.ranks); !hosts.empty()) {
        finding.hosts = std::move(hosts);
      }
    }
    const auto affected = evidence_as<EvidenceValue::Numbers>(finding.evidence, "affected_ranks");
    if (affected.empty()) continue;
    finding.affected_hosts = hosts_of(report.ranks, {affected.begin(), affected.end()});
    std::erase_if(finding.affected_hosts, [&](const std::string& host) {
      return std::ranges::count(finding.hosts, host) > 0;
    });
  }
}

void add_findings(Report& report, const EarlyEnd& end, const std::optional<std::string>& case_id) {
  for (Finding finding : end.findings) {
    finding.case_id = case_id;
    finding.at = now_utc();
    report.findings.push_back(std::move(finding));
  }
}

void conclude_early(Report& report, const EarlyEnd& end, const ReportBuilder::Change& sum_up) {
  name_hosts(report);
  sum_up(report);
  finalise(report, end.signal);
}

std::vector<Finding> errors_added_to(const std::vector<Finding>& earlier, const Report& report) {
  const auto identity = [](const Finding& one) {
    return std::tie(one.kind, one.severity, one.case_id, one.evidence);
  };
  std::vector<Finding> errors = report.findings;
  std::erase_if(errors, [&](const Finding& finding) {
    return finding.severity != Severity::error ||
           std::ranges::count(earlier, identity(finding), identity) > 0;
  });
  return errors;
}

void finalise(Report& report, int signal) {
  name_hosts(report);
  report.conclusions = draw_conclusions(report.results);
  set_status(report);
  if (signal == 0 || report.status == Status::wrong || report.status == Status::hung) return;
  report.status = Status::incomplete;
  report.exit_code = exit_code_for_signal(signal);
}

}  // namespace collbench
