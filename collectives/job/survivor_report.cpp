#include "collectives/job/survivor_report.hpp"

#include "collectives/core/errors.hpp"

namespace collbench {

namespace {

std::optional<Report> saved_report(FileSink& files) {
  try {
    return files.read_leader_report();
  } catch (const Error&) {
    return std::nullopt;  // something else has been written there
  }
}

}  // namespace

SurvivorReport::SurvivorReport(const RunInfo& run, const EarlyEnd& end,
                               const std::string& leader_report,
                               const ReportBuilder::Change& sum_up, FileSink& files)
    : files_(files),
      report_(leader_report.empty() ? Report{.run = run} : files.decode(leader_report)) {
  std::optional<Report> saved = saved_report(files);
  if (saved && (leader_report.empty() || saved->run.duration_s > report_.run.duration_s)) {
    report_ = std::move(*saved);
    // It may be this rank that was cut off, so a failure that another has reported stands.
    is_reported_already_ = report_.status != Status::incomplete && report_.exit_code != 0;
  }
  const std::vector<Finding> earlier =
      is_reported_already_ ? std::vector<Finding>() : report_.findings;
  if (!is_reported_already_) {
    add_findings(report_, end);
    conclude_early(report_, end, sum_up);
  }
  errors_ = errors_added_to(earlier, report_);
}

WriteErrors SurvivorReport::write_files() {
  return is_reported_already_ ? WriteErrors() : files_.write_early_end(report_);
}

WriteErrors SurvivorReport::write_pipes() {
  return is_reported_already_ ? WriteErrors() : files_.write_pipes(report_);
}

}  // namespace collbench
