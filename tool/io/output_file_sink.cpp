#include "tool/io/output_file_sink.hpp"

#include <unistd.h>

#include <utility>

#include "collectives/core/files.hpp"
#include "collectives/results/drain.hpp"
#include "reporters/json/json.hpp"
#include "tool/io/terminal.hpp"

namespace collbench {

namespace {

/// The share of the run's time that keeping the JSON fresh may take.
constexpr double kSavingShare = 0.02;

/// The standby rank has only seconds to finish the report, before every other rank tries to.
constexpr std::size_t kLargestFinishedBytes = 256 * kMiB;

}  // namespace

OutputFileSink::OutputFileSink(const Outputs& outputs) : outputs_(outputs) {
  for (const OutputFile& file : outputs.files) {
    if (is_pipe(file.path)) {
      pipes_.push_back(file);
    } else {
      files_.emplace_back(file);
    }
  }
  if (outputs.exclude_file) files_.emplace_back(OutputFile{*outputs.exclude_file, nullptr});
}

void OutputFileSink::claim(const Report& report) {
  const std::lock_guard lock(mutex_);
  if (has_ended_) return;
  for (File& file : files_) {
    const std::filesystem::path& path = file.output.path;
    if (is_claimed_ || is_device_or_pipe(path) || access(path.c_str(), R_OK) != 0) continue;
    file.earlier = {read_file(path, SIZE_MAX), last_write_time(path)};
  }
  is_claimed_ = true;
  for (File& file : files_) {
    if (is_device_or_pipe(file.output.path)) continue;
    write_file(file, report);
    file.is_unfinished = true;
  }
}

void OutputFileSink::restore() {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  if (!is_claimed_ || is_updating_) return;
  for (const File& file : files_) {
    try {
      if (!file.earlier) {
        remove_file(file.output.path);
        continue;
      }
      replace_file(file.output.path, file.earlier->content);
      last_write_time(file.output.path, file.earlier->time);
    } catch (const std::exception& error) {
      tell(error.what());
    }
  }
}

void OutputFileSink::update(const Report& report) {
  const std::lock_guard lock(mutex_);
  if (has_ended_) return;
  const bool is_first = !std::exchange(is_updating_, true);
  for (File& file : files_) file.earlier.reset();  // it is too late for `restore`
  // A survivor writes the list again from the JSON, which must therefore not be older.
  const bool has_new_list = report.diagnosis && report.diagnosis->drain != saved_drain_list_;
  if (is_first || has_new_list || time_spent_saving_ <= kSavingShare * (Clock::now() - started_)) {
    save_json(report);
  }
  if (!has_new_list) return;
  try {
    write_exclude_file(outputs_, report);
    saved_drain_list_ = report.diagnosis->drain;
  } catch (const WriteError&) {
    saved_drain_list_.clear();  // the final write tries again, and reports it
  }
}

void OutputFileSink::save_json(const Report& report) {
  const Clock::time_point start = Clock::now();
  for (File& file : files_) {
    if (!file.is_json() || is_device_or_pipe(file.output.path)) continue;
    // If this rank was frozen, another has finished the report in the meantime.
    write_file(file, report, [&] { return !file.last_seen.was_replaced(); });
  }
  time_spent_saving_ += Clock::now() - start;
}

void OutputFileSink::write_file(File& file, const Report& report,
                                const std::function<bool()>& still_wanted) const {
  const std::filesystem::path& path = file.output.path;
  bool is_ours = true;
  if (file.output.format != nullptr) {
    replace_file(path, file.output.format->render(report),
                 [&] { return is_ours = !still_wanted || still_wanted(); });
  } else if (report.diagnosis || !hosts_to_drain(report).empty()) {
    write_exclude_file(outputs_, report);
  } else if (is_ours = !file.last_seen.was_replaced() && !is_pipe(path); is_ours) {
    replace_file(path, "");
  }
  if (is_ours) file.last_seen.renew();
}

WriteErrors OutputFileSink::write(const Report& report) {
  const std::lock_guard lock(mutex_);
  return has_ended_ ? WriteErrors() : write_all(report);
}

WriteErrors OutputFileSink::write_early_end(const Report& report) {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  if (!too_large_to_finish_) return write_all(report);
  return {
      fmt::format("{} is too large for another rank to finish, so the output files stay as rank 0 "
                  "saved them. Use `collbench diagnose --from` to judge what it holds.",
                  *too_large_to_finish_)};
}

WriteErrors OutputFileSink::write_all(const Report& report) {
  spare_descriptor_.reset();
  WriteErrors errors;
  for (File& file : files_) {
    try {
      write_file(file, report);
      file.is_unfinished = false;
    } catch (const WriteError& error) {
      errors.emplace_back(error.what());
      // What is there may look like a pass, unless this job marked it as incomplete.
      if (!file.is_unfinished && !file.last_seen.was_replaced()) remove_file(file.output.path);
    }
  }
  return errors;
}

WriteErrors OutputFileSink::write_pipes(const Report& report) {
  WriteErrors errors;
  if (has_written_pipes_.exchange(true)) return errors;
  for (const OutputFile& pipe : pipes_) {
    try {
      replace_file(pipe.path, pipe.format->render(report));
    } catch (const WriteError& error) {
      errors.emplace_back(error.what());
    }
  }
  return errors;
}

std::optional<Report> OutputFileSink::read_leader_report() {
  const std::lock_guard lock(mutex_);
  spare_descriptor_.reset();
  for (const File& file : files_) {
    if (!file.is_json() || !file.last_seen.was_replaced()) continue;
    InputFile saved(file.output.path);
    if (!saved.exceeds(kLargestFinishedBytes)) return decode(saved.read(kLargestFinishedBytes));
    too_large_to_finish_ = file.output.path;
  }
  return std::nullopt;
}

std::string OutputFileSink::encode(const Report& report) const {
  return format_named("json").render(report);
}

Report OutputFileSink::decode(const std::string& text) const {
  return parse_json_reports(text).at(0);
}

}  // namespace collbench
