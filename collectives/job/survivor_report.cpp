#include "collectives/job/survivor_report.hpp"

#include <algorithm>

#include "collectives/core/errors.hpp"

namespace collbench {

namespace {

std::optional<Report> last_report(const std::string& leader_report, FileSink& files) {
  try {
    return leader_report.empty() ? files.read_leader_report() : files.decode(leader_report);
  } catch (const Error&) {
    return std::nullopt;  // something else has been written there
  }
}

bool names_lost_leader(const Finding& finding) {
  return finding.kind == FindingKind::lost_rank && std::ranges::count(finding.ranks, 0) > 0;
}

}  // namespace

SurvivorReport::SurvivorReport(const RunInfo& run, const EarlyEnd& end,
                               const std::string& leader_report,
                               const ReportBuilder::Change& sum_up, FileSink& files)
    : files_(files), report_(last_report(leader_report, files).value_or(Report{.run = run})) {
  is_reported_already_ = std::ranges::any_of(report_.findings, names_lost_leader);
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
