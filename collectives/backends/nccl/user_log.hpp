#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace collbench::nccl {

/// The log that the user asked NCCL for: the lines of their level, in the place of their choice.
class UserLog {
 public:
  /// Reads NCCL_DEBUG, NCCL_DEBUG_FILE and NCCL_WARN_ENABLE_DEBUG_INFO as NCCL does.
  UserLog(std::map<std::string, std::string> variables, int rank);

  bool has_info_lines() const { return level_ == Level::info; }

  /// Takes each line of a log at INFO or above, without its line end.
  void pass_on(std::string_view line);

 private:
  enum class Level : std::uint8_t { none, version, warn, info };

  void write(std::string_view line) const;

  int rank_;
  Level level_ = Level::none;
  bool warning_enables_info_ = false;
  bool is_in_warning_ = false;       // a message may have several lines
  std::shared_ptr<std::FILE> file_;  // null for standard error
};

}  // namespace collbench::nccl
