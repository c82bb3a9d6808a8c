#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "collectives/job/sinks.hpp"
#include "reporters/writers/console.hpp"
#include "tool/io/outputs.hpp"
#include "tool/io/progress.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {

/// How a command's job is shown. None of these is called before the report is opened.
struct Printer {
  // The console format, or what stands in its place, piece by piece.
  std::function<std::string(const Report&, Colour)> opening = console_opening;
  std::function<std::string(const Report&, std::size_t index, Colour)> row = console_row;
  std::function<std::string(const Report&, Colour)> closing = console_closing;

  /// Optional. Whether a terminal gets the summary format by default.
  std::function<bool()> prefers_summary;
  /// Optional. `elapsed` counts from the opening of the report.
  std::function<std::optional<Seconds>(std::size_t cases_done, Seconds elapsed)> time_left;
  bool logs_progress = true;
};

/// A job's standard output and standard error.
class ConsoleSink final : public StreamSink {
 public:
  ConsoleSink(const Outputs& outputs, Printer printer, bool is_quiet);

  void open(const Report& report) override;
  void update(const Report& report) override;
  void repeat_row(const Report& pass, std::size_t index) override;
  void finish(const Report& report, bool errors_are_told) override;
  void show(const std::string& activity) override;
  void log_progress(const std::string& message) override;
  void notice(const std::string& message) override;
  void tell_errors(std::span<const Finding> findings) override;

 private:
  void print_new_rows(const Report& report);

  Printer printer_;
  bool is_quiet_;
  bool has_default_format_;
  Terminal terminal_;
  ActivityLine activity_;

  // Only the rank's own thread uses these.
  std::optional<Clock::time_point> opened_at_;
  std::size_t cases_done_ = 0;
  std::size_t cases_failed_ = 0;
  LogSchedule log_schedule_;

  std::mutex mutex_;      // keeps the pieces of standard output in order
  const Format* format_;  // null when standard output gets nothing
  bool is_printing_rows_ = false;
  std::size_t printed_rows_ = 0;
  std::atomic<bool> has_finished_ = false;
};

}  // namespace collbench
