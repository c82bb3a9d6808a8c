#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace collbench {

enum class ExitCode : int {
  passed = 0,
  bug = 1,
  usage = 2,
  slow = 3,
  hang = 4,
  environment = 5,
  wrong_data = 6,
};

constexpr int exit_code_for_signal(int signal) { return 128 + signal; }

/// An error whose message names the cause and what to do next.
class Error : public std::runtime_error {
 public:
  Error(ExitCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

template <ExitCode kCode>
class ErrorWithCode : public Error {
 public:
  template <class... Args>
  explicit ErrorWithCode(fmt::format_string<Args...> format, Args&&... args)
      : Error(kCode, fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A bad flag, config or input file.
using UsageError = ErrorWithCode<ExitCode::usage>;
/// This host cannot run what was asked.
using EnvironmentError = ErrorWithCode<ExitCode::environment>;
/// A peer or the path to it failed, or missed a deadline.
using CommunicationError = ErrorWithCode<ExitCode::hang>;

/// The ranks do not form the one job that the launcher started.
class LauncherMismatch : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

/// An output file or standard output could not be written.
class WriteError : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

/// A library has run into a limit that was set for this process or its container.
class LimitReached : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

/// A buffer did not fit. The case is skipped and the run goes on.
class OutOfMemory : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

}  // namespace collbench
