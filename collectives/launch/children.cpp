#include "collectives/launch/children.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sys/auxv.h>
#include <algorithm>
#include <bit>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "collectives/control/timings.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(std::vector<std::string> variables) {
  const std::vector<std::string> added = variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    const auto replaces = [&](const std::string& variable) { return variable.starts_with(name); };
    if (std::ranges::none_of(added, replaces)) variables.emplace_back(*entry);
  }
  return variables;
}

sigset_t awaited_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGTSTP, SIGCHLD}) sigaddset(&signals, signal);
  return signals;
}

/// Does what Ctrl-Z would have done to this process, and returns when it is resumed.
void suspend_self() {
  sigset_t suspension;
  sigemptyset(&suspension);
  sigaddset(&suspension, SIGTSTP);
  raise(SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &suspension, nullptr);
  pthread_sigmask(SIG_BLOCK, &suspension, nullptr);
}

/// Between fork and exec, so only what is safe in a signal handler.
[[noreturn]] void become(char* const* command, char* const* variables, pid_t parent) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  // In the background, reading the terminal would stop the process, and writing to it might.
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  std::signal(SIGTTOU, SIG_IGN);
  const sigset_t signals = awaited_signals();
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
  if (getppid() == parent) execve(command[0], command, variables);
  _exit(static_cast<int>(ExitCode::environment));
}

}  // namespace

std::vector<std::string> own_command() {
  std::vector<std::string> words;
  std::ifstream stream("/proc/self/cmdline");
  for (std::string word; std::getline(stream, word, '\0');) words.push_back(word);
  words.at(0) = std::bit_cast<const char*>(getauxval(AT_EXECFN));
  words[0] = std::filesystem::absolute(words[0]);
  return words;
}

Children::Children() {
  std::signal(SIGCHLD, SIG_DFL);  // if it is inherited as ignored, exit codes are thrown away
  const sigset_t signals = awaited_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Children::~Children() { signal_all(SIGKILL); }

void Children::start(const std::vector<std::string>& command,
                     const std::vector<std::string>& variables) {
  const std::vector<std::string> environment = environment_with(variables);
  const std::vector<char*> command_pointers = pointers_to(command);
  const std::vector<char*> environment_pointers = pointers_to(environment);
  const pid_t parent = getpid();
  const pid_t child = access(command[0].c_str(), X_OK) == 0 ? fork() : -1;
  if (child == 0) become(command_pointers.data(), environment_pointers.data(), parent);
  if (child < 0) {
    throw EnvironmentError("cannot start {}: {}. Install it, or start the ranks with a launcher.",
                           command[0], std::strerror(errno));
  }
  running_.push_back(child);
}

void Children::signal_all(int signal) const {
  for (const pid_t child : running_) {
    if (child != 0) kill(child, signal);
  }
}

void Children::reap(std::vector<Exit>& exits, bool forced) {
  for (std::size_t i = 0; i < running_.size(); ++i) {
    int status = 0;
    if (running_[i] == 0 || waitpid(running_[i], &status, WNOHANG) == 0) continue;
    running_[i] = 0;
    exits[i] = WIFEXITED(status) ? Exit{WEXITSTATUS(status), 0, forced}
                                 : Exit{std::nullopt, WTERMSIG(status), forced};
  }
}

std::vector<Children::Exit> Children::wait(const std::function<void(int)>& forward,
                                           const std::function<bool()>& should_have_ended) {
  const sigset_t signals = awaited_signals();
  const timespec poll{0, 10'000'000};
  std::vector<Exit> exits(running_.size());
  std::optional<Clock::time_point> ending_since;
  bool asked = false;
  while (true) {
    reap(exits, asked);
    const auto ended = static_cast<std::size_t>(std::ranges::count(running_, 0));
    if (ended == running_.size()) return exits;
    const bool should_end = should_have_ended();
    if (!ending_since && (ended > 0 || should_end)) ending_since = Clock::now();
    const Seconds overdue = ending_since ? Clock::now() - *ending_since : Seconds(0);
    if (overdue > timings::kKillRanks) signal_all(SIGKILL);
    if (overdue > timings::kTerminateRanks && !asked) {
      asked = true;
      signal_all(SIGTERM);
      signal_all(SIGCONT);
    }
    const int signal = sigtimedwait(&signals, nullptr, &poll);
    if (signal == SIGINT || signal == SIGTERM) {
      forward(signal);
      stop_signal_ = signal;
    }
    if (signal == SIGTSTP) {
      forward(SIGSTOP);
      suspend_self();
      forward(SIGCONT);
    }
  }
}

}  // namespace collbench
