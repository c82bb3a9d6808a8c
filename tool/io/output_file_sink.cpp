#include "tool/io/output_file_sink.hpp"

#include <unistd.h>

#include <algorithm>

#include "collectives/core/files.hpp"
#include "reporters/json/json.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {

namespace {

/// The share of the run's time that keeping the JSON fresh may take.
constexpr double kSavingShare = 0.02;

}  // namespace

OutputFileSink::OutputFileSink(const Outputs& outputs)
    : outputs_{.exclude_file = outputs.exclude_file} {
  for (const OutputFile& file : outputs.files) {
    if (!is_pipe(file.path)) outputs_.files.push_back(file);
    if (!is_device_or_pipe(file.path)) regular_files_.emplace_back(file);
  }
}

void OutputFileSink::claim(const Report& report) {
  const std::lock_guard lock(mutex_);
  if (has_ended_) return;
  for (RegularFile& file : regular_files_) {
    file.is_claimed = file.is_json();
    if (file.is_claimed && access(file.output.path.c_str(), R_OK) == 0) {
      file.earlier_content = read_file(file.output.path, SIZE_MAX);
    }
  }
  save_json(report);
}

void OutputFileSink::restore() {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  for (const RegularFile& file : regular_files_) {
    if (!file.is_claimed || is_updating_) continue;
    try {
      file.earlier_content ? replace_file(file.output.path, *file.earlier_content)
                           : static_cast<void>(unlink(file.output.path.c_str()));
    } catch (const EnvironmentError& error) {
      tell(error.what());
    }
  }
}

void OutputFileSink::update(const Report& report) {
  const std::lock_guard lock(mutex_);
  if (has_ended_) return;
  const bool is_first = !std::exchange(is_updating_, true);
  if (is_first || time_spent_saving_ <= kSavingShare * (Clock::now() - started_)) save_json(report);
  if (!report.diagnosis || report.diagnosis->drain == saved_drain_list_) return;
  try {
    write_exclude_file(outputs_, report);
    saved_drain_list_ = report.diagnosis->drain;
  } catch (const EnvironmentError&) {
    saved_drain_list_.clear();  // the final write tries again, and reports it
  }
}

void OutputFileSink::save_json(const Report& report) {
  const Clock::time_point start = Clock::now();
  for (RegularFile& file : regular_files_) {
    if (!file.is_json()) continue;
    // If this rank was frozen, another has finished the report in the meantime.
    bool is_ours = true;
    replace_file(file.output.path, file.output.format->render(report),
                 [&] { return is_ours = !is_updating_ || !file.last_seen.was_replaced(); });
    if (is_ours) file.last_seen.renew();
  }
  time_spent_saving_ += Clock::now() - start;
}

void OutputFileSink::write(const Report& report) {
  const std::lock_guard lock(mutex_);
  if (!has_ended_) write_all(report);
}

void OutputFileSink::write_early_end(const Report& report) {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  write_all(report);
}

void OutputFileSink::write_all(const Report& report) const {
  try {
    deliver(outputs_, report);
  } catch (const EnvironmentError&) {
    write_exclude_file(outputs_, report);
    throw;
  }
  write_exclude_file(outputs_, report);
}

FileSink::LeaderFiles OutputFileSink::read_leader_files() {
  const std::lock_guard lock(mutex_);
  LeaderFiles found;
  for (const RegularFile& file : regular_files_) {
    if (!file.last_seen.was_replaced()) continue;
    found.are_final = true;  // only the JSON is written before the end
    if (!file.is_json()) continue;
    Report saved = parse_json_reports(read_file(file.output.path, 4 * kGiB)).at(0);
    const bool is_unfinished =
        saved.status == Status::incomplete && saved.exit_code == Report().exit_code;
    return is_unfinished ? LeaderFiles{.unfinished = std::move(saved)} : found;
  }
  return found;
}

}  // namespace collbench
