#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/pinned_file.hpp"
#include "collectives/core/units.hpp"
#include "collectives/job/sinks.hpp"
#include "tool/io/outputs.hpp"

namespace collbench {

/// A job's --output files and its --exclude-file.
class OutputFileSink final : public FileSink {
 public:
  explicit OutputFileSink(const Outputs& outputs);

  void claim(const Report& report) override;
  void restore() override;
  void update(const Report& report) override;
  WriteErrors write(const Report& report) override;
  WriteErrors write_early_end(const Report& report) override;
  WriteErrors write_pipes(const Report& report) override;
  std::optional<Report> read_leader_report() override;
  std::string encode(const Report& report) const override;
  Report decode(const std::string& text) const override;

 private:
  struct EarlierVersion {
    std::string content;
    std::filesystem::file_time_type time;
  };

  struct File {
    explicit File(const OutputFile& file) : output(file), last_seen(file.path) {}
    bool is_json() const { return output.format != nullptr && output.format->name == "json"; }

    OutputFile output;     // with no format for the exclude file
    PinnedFile last_seen;  // as this process found it or wrote it
    std::optional<EarlierVersion> earlier;
    bool is_unfinished = false;  // it holds this job's report, marked as incomplete
  };

  void write_file(File& file, const Report& report,
                  const std::function<bool()>& still_wanted = {}) const;
  void save_json(const Report& report);
  WriteErrors write_all(const Report& report);

  Outputs outputs_;
  std::vector<OutputFile> pipes_;
  std::atomic<bool> has_written_pipes_ = false;
  const Clock::time_point started_ = Clock::now();

  std::mutex mutex_;  // keeps an older report from being written over a newer one
  std::list<File> files_;
  /// Closed before the last write, which then has a descriptor even if the job has used up the
  /// rest.
  std::optional<PinnedFile> spare_descriptor_{"/"};
  std::vector<std::string> saved_drain_list_;
  Seconds time_spent_saving_{0};
  bool is_claimed_ = false;
  bool is_updating_ = false;
  bool has_ended_ = false;
  std::optional<std::string> too_large_to_finish_;  // the path of rank 0's report
};

}  // namespace collbench
