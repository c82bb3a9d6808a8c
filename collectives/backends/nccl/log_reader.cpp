#include "collectives/backends/nccl/log_reader.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "collectives/core/errors.hpp"
#include "collectives/inventory/variables.hpp"

namespace collbench::nccl {

std::shared_ptr<LogReader> LogReader::start(int rank) {
  auto reader = std::make_shared<LogReader>(rank);
  std::thread([reader] {
    pollfd readable{.fd = reader->pipe_[0], .events = POLLIN};
    while (poll(&readable, 1, -1) >= 0 || errno == EINTR) reader->flush();
  }).detach();
  return reader;
}

LogReader::LogReader(int rank) : user_log_(collective_variables(), rank) {
  // NCCL opens its end anew, so its writes do block.
  if (pipe2(pipe_.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    throw EnvironmentError("cannot create a pipe for NCCL's log: {}. Raise 'ulimit -n'.",
                           std::strerror(errno));
  }
  setenv("NCCL_DEBUG_FILE", fmt::format("/proc/self/fd/{}", pipe_[1]).c_str(), 1);
  // A line does not say its subsystem, so none can be added to a log that the user reads.
  if (user_log_.has_info_lines()) return;
  setenv("NCCL_DEBUG", "INFO", 1);
  setenv("NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV", 1);  // the default, which logs nothing per call
}

LogFacts LogReader::facts() {
  flush();
  const std::lock_guard lock(mutex_);
  return facts_;
}

Transport LogReader::transport() {
  flush();
  const std::lock_guard lock(mutex_);
  return has_init_lines_ ? facts_.transport() : Transport();
}

void LogReader::flush() {
  const std::lock_guard lock(mutex_);
  std::array<char, 4096> bytes{};
  for (ssize_t count = 0; (count = read(pipe_[0], bytes.data(), bytes.size())) > 0;) {
    for (const char letter : std::string_view(bytes.data(), static_cast<std::size_t>(count))) {
      if (letter != '\n') {
        unfinished_line_ += letter;
        continue;
      }
      has_init_lines_ |= unfinished_line_.find("NCCL INFO Using network ") != std::string::npos;
      facts_.read(unfinished_line_);
      user_log_.pass_on(unfinished_line_);
      unfinished_line_.clear();
    }
  }
}

}  // namespace collbench::nccl
