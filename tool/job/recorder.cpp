#include "tool/job/recorder.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "collectives/analysis/sweeps/conclusions.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/files.hpp"
#include "tool/job/gates.hpp"
#include "tool/job/survivor_report.hpp"

namespace collbench {
namespace {

/// The share of the run's time that keeping the JSON fresh may take.
constexpr double kRefreshShare = 0.02;

}  // namespace

Recorder::Recorder(const JobSettings& settings, Printer printer, RunInfo run, bool is_leader)
    : settings_(settings),
      printer_(std::move(printer)),
      is_leader_(is_leader),
      report_{.run = std::move(run)} {}

bool Recorder::streams() const {
  return opened_ && settings_.outputs.standard_output == &format_named("console");
}

void Recorder::edit(const std::function<void(Report&)>& change) {
  const std::lock_guard lock(mutex_);
  if (!is_leader_ || closed_) return;
  change(report_);
  held_.reset();
  running_.reset();
  print_new_rows();
  if (opened_ && refreshing_ <= kRefreshShare * (Clock::now() - started_)) refresh_json();
}

void Recorder::open() {
  const std::lock_guard lock(mutex_);
  if (!is_leader_ || closed_) return;
  opened_ = true;
  earlier_json_.clear();
  if (streams()) print_patiently(printer_.opening(report_));
  refresh_json();
}

void Recorder::show(const std::string& activity, std::optional<Result> running) {
  const std::lock_guard lock(mutex_);
  if (!is_leader_ || closed_) return;
  running_ = std::move(running);
  if (!settings_.quiet) activity_.show(activity);
}

void Recorder::on_early_end(std::function<void(Report&)> sum_up) {
  const std::lock_guard lock(mutex_);
  sum_up_ = std::move(sum_up);
}

void Recorder::notice(const std::string& message) {
  // The control channel's thread must not wait here for a write that is stuck.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock) activity_.clear();
  tell(message);
}

void Recorder::print_new_rows() {
  for (; streams() && printed_rows_ < report_.results.size(); ++printed_rows_) {
    activity_.clear();
    print_patiently(printer_.row(report_, printed_rows_));
  }
}

/// A reader that pauses, such as a pager, holds the job up but is no hang.
void Recorder::print_patiently(std::string_view text) {
  if (progress_ == nullptr) return print(text);
  const Phase before = progress_->enter(Phase::printing);
  print(text);
  progress_->enter(before);
}

/// Not pipes, which would get one report after another.
std::vector<OutputFile> Recorder::json_files() const {
  std::vector<OutputFile> files = settings_.outputs.files;
  std::erase_if(files, [](const OutputFile& file) {
    return file.format->name != "json" || is_device_or_pipe(file.path);
  });
  return files;
}

void Recorder::refresh_json() {
  const Clock::time_point start = Clock::now();
  report_.run.duration_s = Seconds(start - started_).count();
  for (const OutputFile& file : json_files()) {
    replace_file(file.path, file.format->render(report_),
                 [&] { return !opened_ || !has_verdict(file.path); });
  }
  refreshing_ += Clock::now() - start;
}

void Recorder::claim(Progress& progress) {
  const std::lock_guard lock(mutex_);
  if (!is_leader_ || closed_) return;
  progress_ = &progress;
  for (const OutputFile& file : json_files()) {
    std::optional<std::string>& earlier = earlier_json_[file.path];
    if (access(file.path.c_str(), R_OK) == 0) earlier = read_file(file.path, SIZE_MAX);
  }
  refresh_json();
}

void Recorder::restore_earlier_json() {
  for (const auto& [path, earlier] : std::exchange(earlier_json_, {})) {
    try {
      if (earlier) {
        replace_file(path, *earlier);
      } else {
        unlink(path.c_str());
      }
    } catch (const EnvironmentError& error) {
      tell(error.what());
    }
  }
}

void Recorder::hold(Result row, std::vector<Finding> findings) {
  const std::lock_guard lock(mutex_);
  held_.emplace(std::move(row), std::move(findings));
}

void Recorder::add_held_case() {
  if (!held_) return;
  const auto& [held_row, findings] = *held_;
  auto row = std::ranges::find(report_.results, held_row.case_id, &Result::case_id);
  if (row == report_.results.end()) row = report_.results.insert(row, held_row);
  row->status = ResultStatus::wrong;
  tell_errors(findings);
  append(report_.findings, findings);
}

void Recorder::name_hosts() {
  for (Finding& finding : report_.findings) {
    // The control channel knows real hosts alone, and the report may have virtual ones.
    const bool of_channel =
        finding.kind == FindingKind::hang || finding.kind == FindingKind::lost_rank;
    if (finding.ranks.empty() || !(finding.hosts.empty() || of_channel)) continue;
    if (auto hosts = hosts_of(report_.ranks, finding.ranks); !hosts.empty()) {
      finding.hosts = std::move(hosts);
    }
  }
}

void Recorder::finalise_report(int signal) {
  name_hosts();
  report_.conclusions = draw_conclusions(report_.results);
  report_.run.duration_s = Seconds(Clock::now() - started_).count();
  set_status_after_signal(report_, signal);
}

/// A file that cannot be written is a finding, which the other outputs then show.
void Recorder::write_files() {
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      return deliver({settings_.outputs.files}, {&report_, 1});
    } catch (const EnvironmentError& error) {
      const auto same = [&](const Finding& one) { return one.message.ends_with(error.what()); };
      if (std::ranges::any_of(report_.findings, same)) return;
      report_.findings.push_back({.kind = FindingKind::environment, .message = error.what()});
      set_status(report_);
    }
  }
}

void Recorder::write() {
  const std::lock_guard lock(mutex_);
  if (!is_leader_ || closed_) return;
  running_.reset();
  apply_gates(report_, settings_);
  finalise_report();
  write_files();
}

void Recorder::print_end() {
  closed_ = true;
  const Format* const format = settings_.outputs.standard_output;
  try {
    print_new_rows();
    if (streams()) {
      print_patiently(printer_.closing(report_));
    } else if (format != nullptr && format != &format_named("console")) {
      print_patiently(format->render(report_));
    }
  } catch (const EnvironmentError& error) {
    tell(error.what());
    report_.exit_code = worse_exit_code(report_.exit_code, static_cast<int>(error.code()));
  }
}

int Recorder::close() {
  const std::lock_guard lock(mutex_);
  if (!is_leader_ || closed_) return report_.exit_code;
  activity_.clear();
  if (!streams()) tell_errors(report_.findings);
  print_end();
  return report_.exit_code;
}

void Recorder::mark_running_case_hung(const EarlyEnd& ending) {
  if (!running_ || ending.signal != 0 || ending.findings.empty()) return;
  const Finding& cause = ending.findings.front();
  auto row = std::ranges::find(report_.results, running_->case_id, &Result::case_id);
  if (row == report_.results.end()) row = report_.results.insert(row, *running_);
  if (row->status == ResultStatus::wrong) return;
  const bool hung = cause.kind == FindingKind::hang || cause.kind == FindingKind::lost_rank;
  row->status = hung ? ResultStatus::hung : ResultStatus::failed;
  row->reason = hung ? "the job hung or lost a rank here" : "a rank failed here";
}

int Recorder::conclude(const EarlyEnd& ending) {
  // By the system clock, as GCC's ThreadSanitizer does not see a lock taken by the steady one.
  const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + std::chrono::seconds(10));
  if (lock && closed_) return report_.exit_code;
  if (lock) activity_.clear();
  tell_errors(ending.findings);
  if (std::ranges::count(ending.findings, FindingKind::bad_input, &Finding::kind) > 0) {
    if (lock) restore_earlier_json();
    return static_cast<int>(ExitCode::usage);
  }
  if (!lock) {
    return ending.signal != 0 ? exit_code_for_signal(ending.signal)
                              : static_cast<int>(ExitCode::hang);
  }

  for (Finding finding : ending.findings) {
    if (running_) finding.case_id = running_->case_id;
    finding.at = now_utc();
    report_.findings.push_back(std::move(finding));
  }
  add_held_case();
  mark_running_case_hung(ending);
  name_hosts();
  if (sum_up_) sum_up_(report_);
  finalise_report(ending.signal);
  if (!is_leader_) {
    return write_survivor_report(settings_.outputs, report_, ending.signal, started_on_disk_);
  }
  const std::size_t known = report_.findings.size();
  write_files();
  if (report_.findings.size() > known && !streams()) tell("the report could not be written.");
  print_end();
  return report_.exit_code;
}

}  // namespace collbench
