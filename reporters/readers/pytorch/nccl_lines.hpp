#pragma once

#include <map>
#include <string>
#include <string_view>

#include "collectives/results/job_log.hpp"

namespace collbench::pytorch {

/// Reads NCCL's INFO and WARN lines into a log.
class NcclLines {
 public:
  explicit NcclLines(JobLog& log) : log_(log) {}

  /// False for any other line. A "[rankN]:" before such a line is the launcher's, and says nothing:
  /// torchrun puts the local rank there.
  bool read(std::string_view line);

 private:
  void read_member(std::string_view message, std::string_view process, const std::string& host);

  JobLog& log_;
  std::map<std::string, std::size_t, std::less<>> member_of_process_;
};

}  // namespace collbench::pytorch
