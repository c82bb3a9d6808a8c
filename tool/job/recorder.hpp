#pragma once

#include <filesystem>
#include <functional>
#include <mutex>

#include "collectives/control/culprits.hpp"
#include "reporters/writers/console.hpp"
#include "tool/io/terminal.hpp"
#include "tool/job/job_settings.hpp"

namespace collbench {

/// What stands on standard output in place of the console format, piece by piece.
struct Printer {
  std::function<std::string(const Report&)> opening = console_opening;
  std::function<std::string(const Report&, std::size_t index)> row = console_row;
  std::function<std::string(const Report&)> closing = console_closing;
};

/// Keeps the report while it grows, and sees that it gets out however the job ends. The rank's own
/// thread and the watchdog's both call it. On ranks other than 0, only `conclude` and `notice` do
/// anything.
class Recorder {
 public:
  Recorder(const JobSettings& settings, Printer printer, RunInfo run, bool is_leader);

  /// Changes the report. Rows that this adds are printed, and the JSON on disk is refreshed when
  /// due.
  void edit(const std::function<void(Report&)>& change);
  /// Marks the JSON on disk as incomplete, so that no earlier pass stands for this run whatever
  /// becomes of it. Until `open`, bad input puts the earlier file back.
  void claim(Progress& progress);
  /// Nothing is printed before this.
  void open();
  /// Keeps a case that has gone wrong but not ended, in case it never does.
  void hold(Result row, std::vector<Finding> findings);
  /// Shows what is going on, on a terminal. If the job hangs now, `running` is the row that hung.
  void show(const std::string& activity, std::optional<Result> running = std::nullopt);
  void notice(const std::string& message);
  /// What `conclude` does to the report before it gives the verdict; empty for nothing.
  void on_early_end(std::function<void(Report&)> sum_up);

  /// Gives the verdict and writes the files, before teardown.
  void write();
  /// Prints the end, after teardown. Returns the exit code.
  int close();
  /// Ends the report early, from any state. Returns the exit code.
  int conclude(const EarlyEnd& ending);

 private:
  void name_hosts();
  void finalise_report(int signal = 0);
  void write_files();
  void refresh_json();
  void print_new_rows();
  void print_end();
  void add_held_case();
  void restore_earlier_json();
  void print_patiently(std::string_view text);
  std::vector<OutputFile> json_files() const;
  void mark_running_case_hung(const EarlyEnd& ending);
  bool streams() const;

  const JobSettings& settings_;
  Printer printer_;
  const bool is_leader_;
  const Clock::time_point started_ = Clock::now();
  const std::filesystem::file_time_type started_on_disk_ =
      std::filesystem::file_time_type::clock::now();

  std::timed_mutex mutex_;
  Report report_;
  std::optional<Result> running_;
  std::optional<std::pair<Result, std::vector<Finding>>> held_;
  std::map<std::filesystem::path, std::optional<std::string>> earlier_json_;
  Progress* progress_ = nullptr;
  std::function<void(Report&)> sum_up_;
  bool opened_ = false;
  bool closed_ = false;
  ActivityLine activity_;
  std::size_t printed_rows_ = 0;
  Seconds refreshing_{0};
};

}  // namespace collbench
