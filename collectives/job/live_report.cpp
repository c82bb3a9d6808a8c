#include "collectives/job/live_report.hpp"

#include <algorithm>

#include "collectives/control/client.hpp"
#include "collectives/core/append.hpp"
#include "collectives/job/gates.hpp"

namespace collbench {

namespace {

/// Adds a finding for each error that the report does not have yet, and returns those.
std::vector<Finding> add_write_errors(Report& report, const WriteErrors& errors) {
  std::vector<Finding> added;
  for (const std::string& error : errors) {
    const auto is_same = [&](const Finding& known) {
      return evidence_as<std::string>(known.evidence, "error") == error;
    };
    if (std::ranges::any_of(report.findings, is_same)) continue;
    added.push_back(make_finding(Reason::cannot_write, {{"error", error}}));
    report.findings.push_back(added.back());
    set_status(report);
  }
  return added;
}

}  // namespace

void LiveReport::claim_files() {
  if (const Report* report = builder_.report()) files_.claim(*report);
}

void LiveReport::open() {
  const Report* report = builder_.report();
  if (report == nullptr) return;
  is_open_ = true;
  files_.update(*report);
  const ScopedPhase printing(progress_, Phase::printing);
  streams_.open(*report);
}

void LiveReport::edit(const ReportBuilder::Change& change) {
  const Report* report = builder_.edit(change);
  if (report == nullptr || !is_open_) return;
  files_.update(*report);
  const ScopedPhase printing(progress_, Phase::printing);
  streams_.update(*report);
}

void LiveReport::repeat_row(const Report& pass, std::size_t index) {
  const ScopedPhase printing(progress_, Phase::printing);
  streams_.repeat_row(pass, index);
}

void LiveReport::show(const std::string& activity, std::optional<Result> running) {
  builder_.set_running_case(std::move(running));
  const ScopedPhase printing(progress_, Phase::printing);
  streams_.show(activity);
}

void LiveReport::notice(const std::string& message) {
  const ScopedPhase printing(progress_, Phase::printing);
  streams_.notice(message);
}

void LiveReport::log_progress(const std::string& message) {
  const ScopedPhase printing(progress_, Phase::printing);
  streams_.log_progress(message);
}

void LiveReport::copy_to_standby() {
  if (const Report* report = builder_.report()) send_to_standby(*report);
}

void LiveReport::send_to_standby(const Report& report) {
  if (session_.world_size() == 1 || has_outgrown_standby_) return;
  if (!session_.client().send_to_standby(files_.encode(report))) has_outgrown_standby_ = true;
}

void LiveReport::write(const JobSettings& settings) {
  builder_.edit([&](Report& report) {
    apply_gates(report, settings);
    finalise(report);
  });
  write_files();
  const Report* report = builder_.report();
  if (report != nullptr && add_errors(files_.write_pipes(*report))) write_files();
  copy_to_standby();
}

/// When one file cannot be written, the others are written again to show that.
void LiveReport::write_files() {
  while (const Report* report = builder_.report()) {
    if (!add_errors(files_.write(*report))) return;
  }
}

/// Returns whether any of them is new.
bool LiveReport::add_errors(const WriteErrors& errors) {
  if (errors.empty()) return false;
  bool is_new = false;
  builder_.edit([&](Report& report) { is_new = !add_write_errors(report, errors).empty(); });
  return is_new;
}

int LiveReport::close() {
  const Report* report = builder_.report();
  if (report != nullptr) exit_code_at_close_ = report->exit_code;
  if (!builder_.close()) return static_cast<int>(ExitCode::hang);  // the early end has its own code
  const ScopedPhase printing(progress_, Phase::printing);
  if (add_errors(print_end(*report, /*errors_are_told=*/false))) write_files();
  closed_.set_value(report->exit_code);
  return report->exit_code;
}

std::vector<Finding> LiveReport::end_early(const EarlyEnd& end,
                                           const ReportBuilder::Change& sum_up) {
  early_report_ = builder_.end_early(end);
  if (!early_report_) return {};
  conclude_early(*early_report_, end, sum_up);
  send_to_standby(*early_report_);
  return errors_added_to(builder_.earlier_findings(), *early_report_);
}

int LiveReport::write_early_end() {
  if (!early_report_) return exit_code_at_close_;
  while (true) {
    const auto added = add_write_errors(*early_report_, files_.write_early_end(*early_report_));
    if (added.empty()) return early_report_->exit_code;
    append(untold_errors_, added);
  }
}

void LiveReport::write_early_pipes() {
  if (!early_report_) return;
  const auto added = add_write_errors(*early_report_, files_.write_pipes(*early_report_));
  append(untold_errors_, added);
  if (!added.empty()) write_early_end();
}

int LiveReport::print_early_end() {
  if (!early_report_) return closed_.get_future().get();
  streams_.tell_errors(untold_errors_);
  const WriteErrors errors = print_end(*early_report_, /*errors_are_told=*/true);
  if (!add_write_errors(*early_report_, errors).empty()) write_early_end();
  return early_report_->exit_code;
}

WriteErrors LiveReport::print_end(const Report& report, bool errors_are_told) {
  try {
    streams_.finish(report, errors_are_told);
    return {};
  } catch (const WriteError& error) {
    streams_.notice(error.what());
    return {error.what()};
  }
}

}  // namespace collbench
