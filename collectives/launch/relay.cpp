#include "collectives/launch/relay.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "collectives/core/errors.hpp"
#include "collectives/core/units.hpp"

namespace collbench {

bool Relay::is_needed() {
  struct stat output {};
  return fstat(STDOUT_FILENO, &output) == 0 && isatty(STDOUT_FILENO) == 0 &&
         (S_ISREG(output.st_mode) || S_ISCHR(output.st_mode));
}

Relay::Relay(Write print, Write tell) : print_(std::move(print)), tell_(std::move(tell)) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw EnvironmentError("cannot make a pipe: {}. Raise `ulimit -n`.", std::strerror(errno));
  }
  inlet_ = ends[1];
  copier_ = std::thread(&Relay::copy_from, this, ends[0]);
}

void Relay::copy_from(int outlet) {
  std::array<char, 64 * kKiB> piece;
  for (ssize_t length = 0; (length = read(outlet, piece.data(), piece.size())) > 0;) {
    try {
      if (exit_code_ == 0) print_({piece.data(), static_cast<std::size_t>(length)});
    } catch (const EnvironmentError& error) {
      tell_(error.what());
      exit_code_ = static_cast<int>(error.code());
    }
  }
  close(outlet);
}

int Relay::finish() {
  if (copier_.joinable()) {
    close(inlet_);
    copier_.join();
  }
  return exit_code_;
}

}  // namespace collbench
