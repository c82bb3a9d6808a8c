#include "collectives/job/live_report.hpp"

#include <algorithm>

#include "collectives/job/gates.hpp"

namespace collbench {

namespace {

/// The finding for a file that could not be written, unless the report has one already.
template <class Write>
std::optional<Finding> try_to_write(const Report& report, const Write& write) {
  try {
    write(report);
  } catch (const EnvironmentError& error) {
    if (std::ranges::count(report.findings, Reason::cannot_write, reason_of) == 0) {
      return make_finding(Reason::cannot_write, {{"error", error.what()}});
    }
  }
  return std::nullopt;
}

void add_error(Report& report, const Finding& error) {
  report.findings.push_back(error);
  set_status(report);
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

void LiveReport::show(const std::string& activity, std::optional<Result> running) {
  builder_.set_running_case(std::move(running));
  const ScopedPhase printing(progress_, Phase::printing);
  streams_.show(activity);
}

void LiveReport::notice(const std::string& message) {
  const ScopedPhase printing(progress_, Phase::printing);
  streams_.notice(message);
}

void LiveReport::write(const JobSettings& settings) {
  const auto write = [&](const Report& report) { files_.write(report); };
  const Report* report = builder_.edit([&](Report& whole) {
    apply_gates(whole, settings);
    finalise(whole);
  });
  // The other files must show that one could not be written.
  while (const auto error = report != nullptr ? try_to_write(*report, write) : std::nullopt) {
    report = builder_.edit([&](Report& whole) { add_error(whole, *error); });
  }
}

int LiveReport::close() {
  const Report* report = builder_.report();
  if (report == nullptr) return static_cast<int>(ExitCode::hang);  // the early end has its own code
  const ScopedPhase printing(progress_, Phase::printing);
  return final_exit_code_ = print_end(*report, /*errors_are_told=*/false);
}

std::optional<int> LiveReport::final_exit_code() const {
  const int code = final_exit_code_;
  return code == kNotClosed ? std::nullopt : std::optional(code);
}

int LiveReport::write_early_end(const EarlyEnd& end) {
  early_report_ = builder_.end_early(end);
  const auto write = [&](const Report& report) { files_.write_early_end(report); };
  while (const auto error = try_to_write(early_report_, write)) add_error(early_report_, *error);
  return early_report_.exit_code;
}

int LiveReport::print_early_end() {
  // The cause of the end was told at once. These may be just as urgent.
  std::vector<Finding> errors = early_report_.findings;
  std::erase_if(errors, [](const Finding& one) {
    return one.kind != FindingKind::wrong_data && reason_of(one) != Reason::cannot_write;
  });
  streams_.tell_errors(errors);
  return print_end(early_report_, /*errors_are_told=*/true);
}

int LiveReport::print_end(const Report& report, bool errors_are_told) {
  try {
    streams_.finish(report, errors_are_told);
    return report.exit_code;
  } catch (const EnvironmentError& error) {
    streams_.notice(error.what());
    return worse_exit_code(report.exit_code, static_cast<int>(error.code()));
  }
}

}  // namespace collbench
