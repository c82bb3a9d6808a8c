#pragma once

#include "collectives/job/report_builder.hpp"
#include "collectives/job/sinks.hpp"

namespace collbench {

/// The report of a process that has to report a job's end in place of rank 0.
class SurvivorReport {
 public:
  /// `leader_report` is the copy that rank 0 has sent, or empty. A newer file takes its place.
  SurvivorReport(const RunInfo& run, const EarlyEnd& end, const std::string& leader_report,
                 const ReportBuilder::Change& sum_up, FileSink& files);

  /// Those that the end has added.
  const std::vector<Finding>& errors() const { return errors_; }
  int exit_code() const { return report_.exit_code; }

  /// These do nothing if another rank has reported the failure.
  WriteErrors write_files();
  WriteErrors write_pipes();

 private:
  FileSink& files_;
  Report report_;
  std::vector<Finding> errors_;
  bool is_reported_already_ = false;
};

}  // namespace collbench
