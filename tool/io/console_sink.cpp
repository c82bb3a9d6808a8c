#include "tool/io/console_sink.hpp"

#include <unistd.h>

namespace collbench {

ConsoleSink::ConsoleSink(const Outputs& outputs, Printer printer, bool is_quiet)
    : printer_(std::move(printer)),
      is_quiet_(is_quiet),
      has_console_format_(outputs.standard_output == &format_named("console")),
      format_(outputs.standard_output) {}

void ConsoleSink::open(const Report& report) {
  const std::lock_guard lock(mutex_);
  is_printing_rows_ = has_console_format_ && !has_finished_;
  if (is_printing_rows_) print(printer_.opening(report));
}

void ConsoleSink::update(const Report& report) {
  const std::lock_guard lock(mutex_);
  if (!has_finished_) print_new_rows(report);
}

void ConsoleSink::print_new_rows(const Report& report) {
  for (; is_printing_rows_ && printed_rows_ < report.results.size(); ++printed_rows_) {
    activity_.clear();
    print(printer_.row(report, printed_rows_));
  }
}

void ConsoleSink::repeat_row(const Report& pass, std::size_t index) {
  const std::lock_guard lock(mutex_);
  if (!is_printing_rows_ || has_finished_) return;
  activity_.clear();
  print(printer_.row(pass, index));
}

void ConsoleSink::finish(const Report& report, bool errors_are_told) {
  const std::lock_guard lock(mutex_);
  if (has_finished_.exchange(true)) return;
  activity_.clear();
  if (!is_printing_rows_ && !errors_are_told) tell_errors(report.findings);
  print_new_rows(report);
  if (is_printing_rows_) print(printer_.closing(report));
  if (format_ != nullptr && !has_console_format_) print(format_->render(report));
}

void ConsoleSink::show(const std::string& activity) {
  if (!is_quiet_ && !has_finished_) activity_.show(activity);
}

void ConsoleSink::log_progress(const std::string& message) {
  if (!is_quiet_ && !has_finished_ && isatty(STDERR_FILENO) == 0) tell(message);
}

void ConsoleSink::notice(const std::string& message) {
  activity_.clear();
  tell(message);
}

void ConsoleSink::tell_errors(std::span<const Finding> findings) {
  activity_.clear();
  collbench::tell_errors(findings);
}

}  // namespace collbench
