#pragma once

#include <atomic>
#include <future>
#include <optional>

#include "collectives/control/session.hpp"
#include "collectives/job/job_settings.hpp"
#include "collectives/job/report_builder.hpp"
#include "collectives/job/sinks.hpp"

namespace collbench {

/// Rank 0's report and its sinks. A sink is never called under the builder's lock, so one that
/// blocks cannot keep an early end from the report. The rank's own thread makes all calls but the
/// last four.
class LiveReport {
 public:
  LiveReport(RunInfo run, FileSink& files, StreamSink& streams, Session& session)
      : builder_(std::move(run)), files_(files), streams_(streams), session_(session) {}

  ReportBuilder& builder() { return builder_; }

  void claim_files();

  /// Once the input is known to be good. Nothing is printed before this.
  void open();

  /// New rows are printed, and the report on disk is refreshed when that is due.
  void edit(const ReportBuilder::Change& change);

  void repeat_row(const Report& pass, std::size_t index);

  /// Shows what is going on. If the job hangs now, `running` is the row that hung.
  void show(const std::string& activity, std::optional<Result> running);
  void notice(const std::string& message);
  void log_progress(const std::string& message);

  void copy_to_standby();

  /// Sets the status and writes the files, before teardown.
  void write(const JobSettings& settings);

  /// Prints the end, after teardown. Returns the exit code.
  int close();

  /// Takes the report from the rank's own thread, in any state, and returns the errors that the end
  /// has added. If `close` has begun, this and the next three calls change nothing.
  std::vector<Finding> end_early(const EarlyEnd& end, const ReportBuilder::Change& sum_up);
  int write_early_end();  // returns the exit code
  void write_early_pipes();
  int print_early_end();  // likewise

 private:
  void send_to_standby(const Report& report);
  void write_files();
  bool add_errors(const WriteErrors& errors);
  WriteErrors print_end(const Report& report, bool errors_are_told);

  ReportBuilder builder_;
  FileSink& files_;
  StreamSink& streams_;
  Session& session_;
  Progress& progress_ = session_.progress();
  bool is_open_ = false;
  /// A report only grows, and encoding a large one takes seconds.
  std::atomic<bool> has_outgrown_standby_ = false;
  std::atomic<int> exit_code_at_close_ = 0;
  std::promise<int> closed_;
  std::optional<Report> early_report_;
  std::vector<Finding> untold_errors_;
};

}  // namespace collbench
