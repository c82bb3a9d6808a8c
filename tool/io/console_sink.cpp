#include "tool/io/console_sink.hpp"

namespace collbench {

ConsoleSink::ConsoleSink(const Outputs& outputs, Printer printer, bool is_quiet)
    : printer_(std::move(printer)),
      is_quiet_(is_quiet),
      has_default_format_(outputs.has_default_format),
      format_(outputs.standard_output) {}

void ConsoleSink::open(const Report& report) {
  const std::lock_guard lock(mutex_);
  opened_at_ = Clock::now();
  if (format_ != nullptr && has_default_format_ && terminal_.shows_output() &&
      printer_.prefers_summary && printer_.prefers_summary()) {
    format_ = &format_named("summary");
  }
  is_printing_rows_ = format_ == &format_named("console") && !has_finished_;
  if (is_printing_rows_) print(printer_.opening(report, terminal_.colour()));
}

void ConsoleSink::update(const Report& report) {
  for (; cases_done_ < report.results.size(); ++cases_done_) {
    cases_failed_ += failed(report.results[cases_done_]) ? 1 : 0;
  }
  const std::lock_guard lock(mutex_);
  if (!has_finished_) print_new_rows(report);
}

void ConsoleSink::print_new_rows(const Report& report) {
  for (; is_printing_rows_ && printed_rows_ < report.results.size(); ++printed_rows_) {
    activity_.clear();
    print(printer_.row(report, printed_rows_, terminal_.colour()));
  }
}

void ConsoleSink::repeat_row(const Report& pass, std::size_t index) {
  const std::lock_guard lock(mutex_);
  if (!is_printing_rows_ || has_finished_) return;
  activity_.clear();
  print(printer_.row(pass, index, terminal_.colour()));
}

void ConsoleSink::finish(const Report& report, bool errors_are_told) {
  const std::lock_guard lock(mutex_);
  if (has_finished_.exchange(true)) return;
  activity_.clear();
  const bool shows_errors = is_printing_rows_ || format_ == &format_named("summary");
  if (!shows_errors && !errors_are_told) collbench::tell_errors(report);
  print_new_rows(report);
  if (is_printing_rows_) print(printer_.closing(report, terminal_.colour()));
  if (format_ != nullptr && format_ != &format_named("console")) {
    print_reports(*format_, {&report, 1});
  }
}

void ConsoleSink::show(const std::string& activity) {
  if (is_quiet_ || has_finished_) return;
  const Seconds elapsed = opened_at_ ? Seconds(Clock::now() - *opened_at_) : Seconds(0);
  const std::string outlook = describe_outlook(
      cases_failed_,
      opened_at_ && printer_.time_left ? printer_.time_left(cases_done_, elapsed) : std::nullopt);
  if (terminal_.rewrites_lines()) {
    activity_.show(activity, outlook);
  } else if (printer_.logs_progress && log_schedule_.is_due(elapsed)) {
    tell(activity + outlook);
  }
}

void ConsoleSink::log_progress(const std::string& message) {
  log_schedule_.stop();  // the job logs its own, more detailed, progress
  if (!is_quiet_ && !has_finished_ && !terminal_.rewrites_lines()) tell(message);
}

void ConsoleSink::notice(const std::string& message) {
  activity_.clear();
  tell(message);
}

void ConsoleSink::tell_errors(std::span<const Finding> findings) {
  activity_.clear();
  collbench::tell_errors({.findings = {findings.begin(), findings.end()}});
}

}  // namespace collbench
