#pragma once

#include <optional>
#include <span>
#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

// Where a job's report goes. A call may block, and the thread that ends a job early may call while
// the rank's own thread is inside another call. A sink keeps no reference to a report.

/// One message for each output that could not be written.
using WriteErrors = std::vector<std::string>;

/// The output files. `claim` and `update` throw WriteError.
class FileSink {
 public:
  virtual ~FileSink() = default;

  /// Marks every file as incomplete, or else removes it, so that an earlier run's result cannot be
  /// taken for this run's.
  virtual void claim(const Report& report) = 0;
  /// Undoes `claim` for bad input, which comes before any `update`.
  virtual void restore() = 0;
  /// Saves the report so far, if that is due.
  virtual void update(const Report& report) = 0;
  virtual WriteErrors write(const Report& report) = 0;
  /// The same, and the calls above do nothing from then on.
  virtual WriteErrors write_early_end(const Report& report) = 0;
  /// The outputs that are pipes. They come last, as their readers may be late, and only once.
  virtual WriteErrors write_pipes(const Report& report) = 0;

  /// In another process: what this job's rank 0 has saved, if that can be seen from here.
  virtual std::optional<Report> read_leader_report() = 0;

  /// The form in which a report is saved, and sent to the standby rank.
  virtual std::string encode(const Report& report) const = 0;
  virtual Report decode(const std::string& text) const = 0;
};

/// Standard output and standard error, whose readers may pause. Printing throws WriteError.
class StreamSink {
 public:
  virtual ~StreamSink() = default;

  virtual void open(const Report& report) = 0;
  /// Prints the rows that are new.
  virtual void update(const Report& report) = 0;
  /// Prints a row of a later pass over the plan. `pass` holds the results of that pass alone.
  virtual void repeat_row(const Report& pass, std::size_t index) = 0;
  /// Prints the rest, once. Unless `errors_are_told`, it also makes sure that the errors are shown.
  virtual void finish(const Report& report, bool errors_are_told) = 0;

  /// What is going on, until the next call.
  virtual void show(const std::string& activity) = 0;
  /// A line for a log file, in which `show` leaves nothing.
  virtual void log_progress(const std::string& /*message*/) {}
  virtual void notice(const std::string& message) = 0;
  virtual void tell_errors(std::span<const Finding> findings) = 0;
};

}  // namespace collbench
