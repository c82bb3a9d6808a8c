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

WriteErrors write_each(const std::vector<OutputFile>& files, const Report& report) {
  WriteErrors errors;
  for (const OutputFile& file : files) {
    try {
      replace_file(file.path, file.format->render(report));
    } catch (const WriteError& error) {
      errors.emplace_back(error.what());
    }
  }
  return errors;
}

}  // namespace

OutputFileSink::OutputFileSink(const Outputs& outputs)
    : outputs_{.exclude_file = outputs.exclude_file} {
  for (const OutputFile& file : outputs.files) {
    (is_pipe(file.path) ? pipes_ : outputs_.files).push_back(file);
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
  // A survivor writes the list again from the JSON, which must therefore not be older.
  const bool has_new_list = report.diagnosis && report.diagnosis->drain != saved_drain_list_;
  if (is_first || has_new_list || time_spent_saving_ <= kSavingShare * (Clock::now() - started_)) {
    save_json(report);
  }
  if (!has_new_list) return;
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

WriteErrors OutputFileSink::write(const Report& report) {
  const std::lock_guard lock(mutex_);
  return has_ended_ ? WriteErrors() : write_all(report);
}

WriteErrors OutputFileSink::write_early_end(const Report& report) {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  return write_all(report);
}

WriteErrors OutputFileSink::write_pipes(const Report& report) {
  return has_written_pipes_.exchange(true) ? WriteErrors() : write_each(pipes_, report);
}

WriteErrors OutputFileSink::write_all(const Report& report) const {
  WriteErrors errors = write_each(outputs_.files, report);
  try {
    write_exclude_file(outputs_, report);
  } catch (const WriteError& error) {
    errors.emplace_back(error.what());
  }
  return errors;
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
