#include "collectives/health/subprocess.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "collectives/core/errors.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

std::string contents_of(int file) {
  return read_file(fmt::format("/proc/self/fd/{}", file), SIZE_MAX);
}

/// Above the standard streams, even where one of those is closed.
int make_memory_file() {
  const int file = memfd_create("collbench", MFD_CLOEXEC);
  const int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(file);
  return moved;
}

}  // namespace

Subprocess::Subprocess(const std::function<void(const Reply&)>& work) {
  if (!start()) return;
  try {
    work([this](const std::string& message) {
      if (write(messages_, message.data(), message.size()) != std::ssize(message)) _exit(1);
      raise(SIGSTOP);
    });
  } catch (const std::exception& error) {
    dprintf(STDERR_FILENO, "%s\n", error.what());
  }
  _exit(0);
}

Subprocess::Subprocess(const std::vector<std::string>& command,
                       const std::vector<std::string>& variables) {
  if (!start()) return;
  dup2(messages_, STDOUT_FILENO);
  for (const std::string& variable : variables) putenv(const_cast<char*>(variable.c_str()));
  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = const_cast<char*>(command[i].c_str());
  execv(words[0], words.data());
  dprintf(STDERR_FILENO, "cannot start %s: %s.\n", words[0], std::strerror(errno));
  _exit(1);
}

Subprocess::~Subprocess() {
  if (id_ > 0) kill(id_, SIGKILL);
  close(messages_);
  close(errors_);
}

bool Subprocess::start() {
  std::signal(SIGCHLD, SIG_DFL);  // if it is inherited as ignored, no child can be waited for
  const pid_t parent = getpid();
  messages_ = make_memory_file();
  errors_ = make_memory_file();
  id_ = messages_ < 0 || errors_ < 0 ? -1 : fork();
  if (id_ < 0) {
    throw EnvironmentError("cannot start a process: {}. Check the limits that `ulimit -a` shows.",
                           std::strerror(errno));
  }
  if (id_ > 0) return false;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setpgid(0, 0);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  dup2(errors_, STDOUT_FILENO);
  dup2(errors_, STDERR_FILENO);
  return true;
}

std::optional<std::string> Subprocess::next_message(Deadline deadline) {
  if (std::exchange(is_paused_, false)) kill(id_, SIGCONT);
  int status = 0;
  while (id_ > 0 && waitpid(id_, &status, WNOHANG | WUNTRACED) == 0) {
    if (Clock::now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  is_paused_ = id_ > 0 && WIFSTOPPED(status);
  if (!is_paused_) id_ = 0;
  std::string message = contents_of(messages_).substr(taken_bytes_);
  taken_bytes_ += message.size();
  return message;
}

std::string Subprocess::last_error() const {
  const std::string text = valid_utf8(contents_of(errors_));
  std::string_view line = split(trim(text), '\n').back();
  constexpr std::string_view kOwnPrefix = "collbench: ";
  if (line.starts_with(kOwnPrefix)) line.remove_prefix(kOwnPrefix.size());
  return line.empty() ? "its process died." : std::string(line);
}

}  // namespace collbench
