#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "collectives/job/sinks.hpp"
#include "reporters/writers/console.hpp"
#include "tool/io/outputs.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {

/// What stands on standard output in place of the console format, piece by piece.
struct Printer {
  std::function<std::string(const Report&)> opening = console_opening;
  std::function<std::string(const Report&, std::size_t index)> row = console_row;
  std::function<std::string(const Report&)> closing = console_closing;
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
  bool has_console_format_;
  const Format* format_;  // null when standard output gets nothing
  ActivityLine activity_;

  std::mutex mutex_;  // keeps the pieces of standard output in order
  bool is_printing_rows_ = false;
  std::size_t printed_rows_ = 0;
  std::atomic<bool> has_finished_ = false;
};

}  // namespace collbench
