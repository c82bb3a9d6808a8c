#include "collectives/backends/nccl/user_log.hpp"

#include <unistd.h>

#include <array>
#include <climits>

#include "collectives/core/text.hpp"

namespace collbench::nccl {
namespace {

std::string short_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return std::string(split(name.data(), '.').front());
}

/// %h is the host, %p the process id and %% a percent sign.
std::string expand_file_name(std::string_view pattern) {
  const std::map<std::string_view, std::string> codes{
      {"%h", short_host_name()}, {"%p", std::to_string(getpid())}, {"%%", "%"}};
  std::string name;
  while (!pattern.empty()) {
    const auto code = codes.find(pattern.substr(0, 2));
    name += code != codes.end() ? code->second : pattern.substr(0, 1);
    pattern.remove_prefix(code != codes.end() ? 2 : 1);
  }
  return name;
}

}  // namespace

UserLog::UserLog(std::map<std::string, std::string> variables, int rank) : rank_(rank) {
  const std::string level = lowercase(variables["NCCL_DEBUG"]);
  if (level == "version") level_ = Level::version;
  if (level == "warn") level_ = Level::warn;
  if (level == "info" || level == "abort" || level == "trace") level_ = Level::info;
  const std::string& enables_info = variables["NCCL_WARN_ENABLE_DEBUG_INFO"];
  warning_enables_info_ = !enables_info.empty() && enables_info != "0";
  if (level_ < Level::warn) return;
  if (std::FILE* file = std::fopen(expand_file_name(variables["NCCL_DEBUG_FILE"]).c_str(), "we")) {
    file_ = {file, [](std::FILE* opened) { std::fclose(opened); }};
  }
}

void UserLog::pass_on(std::string_view line) {
  constexpr std::string_view kInfo = "NCCL INFO ";
  if (level_ == Level::info) return write(line);
  if (const std::size_t start = line.find(kInfo); start != line.npos) {
    is_in_warning_ = false;
    const std::string_view text = line.substr(start + kInfo.size());
    // Below INFO, NCCL prints its version on rank 0 alone.
    if (level_ != Level::none && rank_ == 0 && text.starts_with("NCCL version ")) write(text);
  } else if (level_ == Level::warn && line.find("NCCL WARN ") != line.npos) {
    is_in_warning_ = true;
    write('\n' + std::string(line));
    if (warning_enables_info_) level_ = Level::info;
  } else if (is_in_warning_ && !line.empty()) {
    write(line);
  }
}

void UserLog::write(std::string_view line) const {
  std::FILE* const target = file_ ? file_.get() : stderr;
  const std::string whole = std::string(line) + '\n';  // in one write, as ranks may share a target
  std::fwrite(whole.data(), 1, whole.size(), target);
  std::fflush(target);
}

}  // namespace collbench::nccl
