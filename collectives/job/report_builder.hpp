#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "collectives/control/culprits.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// Rank 0's report while it grows. It does no I/O, so its lock is never held for long.
///
/// Only the rank's own thread changes the report, and so it may read the report without
/// the lock. A thread that ends the job early gets a copy.
class ReportBuilder {
 public:
  using Change = std::function<void(Report&)>;

  explicit ReportBuilder(RunInfo run) : report_{.run = std::move(run)} {}

  /// Null once the job has ended early.
  const Report* report();
  /// Returns the changed report, or null once the job has ended early.
  const Report* edit(const Change& change);

  /// If the job hangs before the next edit, this is the row that hung.
  void set_running_case(std::optional<Result> row);

  /// Keeps a case that has gone wrong but has not ended, in case it never does.
  void set_wrong_case(Result row, std::vector<Finding> findings);

  /// The report with the end in it, for `conclude_early`. Empty once the report is closed.
  std::optional<Report> end_early(const EarlyEnd& end);
  /// The job has run to its end. Returns false if it has ended early.
  bool close();
  /// Those that the report had before an early end.
  std::vector<Finding> earlier_findings();

 private:
  void add_wrong_case(Report& report) const;
  void mark_running_case(Report& report, const EarlyEnd& end) const;
  double elapsed_s() const { return Seconds(Clock::now() - started_).count(); }

  const Clock::time_point started_ = Clock::now();
  std::mutex mutex_;
  Report report_;
  std::optional<Result> running_case_;
  std::optional<std::pair<Result, std::vector<Finding>>> wrong_case_;
  bool has_ended_early_ = false;
  bool is_closed_ = false;
};

/// Fills in the findings' hosts from their ranks.
void name_hosts(Report& report);

/// Adds the findings of an early end, with the time.
void add_findings(Report& report, const EarlyEnd& end,
                  const std::optional<std::string>& case_id = std::nullopt);

/// Lets `sum_up` add the conclusions of an early end, and finalises the report.
void conclude_early(Report& report, const EarlyEnd& end, const ReportBuilder::Change& sum_up);

/// The report's errors that are not among the earlier findings.
std::vector<Finding> errors_added_to(const std::vector<Finding>& earlier, const Report& report);

/// Draws the conclusions and sets the status. After a signal the report is incomplete and has the
/// signal's exit code, unless the job had failed already.
void finalise(Report& report, int signal = 0);

}  // namespace collbench
