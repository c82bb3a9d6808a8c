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
  LeaderFiles read_leader_files() override;

 private:
  struct RegularFile {
    explicit RegularFile(const OutputFile& file) : output(file), last_seen(file.path) {}

    bool is_json() const { return output.format->name == "json"; }

    OutputFile output;
    PinnedFile last_seen;  // as this process found it or wrote it
    bool is_claimed = false;
    std::optional<std::string> earlier_content;
  };

  void save_json(const Report& report);
  WriteErrors write_all(const Report& report) const;

  Outputs outputs_;  // less the pipes
  std::vector<OutputFile> pipes_;
  std::atomic<bool> has_written_pipes_ = false;
  const Clock::time_point started_ = Clock::now();

  std::mutex mutex_;  // keeps an older report from being written over a newer one
  std::list<RegularFile> regular_files_;
  std::vector<std::string> saved_drain_list_;
  Seconds time_spent_saving_{0};
  bool is_updating_ = false;
  bool has_ended_ = false;
};

}  // namespace collbench
