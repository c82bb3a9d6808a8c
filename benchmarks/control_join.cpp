// How long rank 0's hub takes to admit N ranks and hear from each, and what that costs it. The
// ranks are connections from one child process, and both sides start with the usual 1,024 files.

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <ctime>

#include "collectives/control/hub.hpp"
#include "collectives/control/network.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/mailbox.hpp"
#include "collectives/core/version.hpp"

namespace collbench {
namespace {

constexpr const char* kToken = "benchmark";

[[noreturn]] void simulate_ranks(int ranks, int port_pipe) {
  std::uint16_t port = 0;
  if (read(port_pipe, &port, sizeof port) != sizeof port) _exit(1);
  EventLoop loop;
  for (int rank = 0; rank < ranks; ++rank) {
    loop.connect(
        "127.0.0.1", port, Seconds(10), [=](const std::shared_ptr<Connection>& connection) {
          if (!connection) _exit(1);
          connection->start(
              {[link = connection.get()](Frame& frame) {
                 if (frame.type == FrameType::start) {
                   link->send(FrameType::contribution, NumberedMessage{0, "here"}.payload());
                 }
               },
               [] { _exit(0); }});
          connection->send(FrameType::hello, to_wire(Hello{kToken,
                                                           std::string(version()),
                                                           rank,
                                                           ranks,
                                                           fmt::format("node{}", rank / 8),
                                                           {"", rank + 1}}));
        });
  }
  while (true) pause();
}

struct Usage {
  double cpu_ms;
  double resident_kib;
};

Usage usage() {
  const std::string pages = read_small_file("/proc/self/statm").value_or("0 0");
  return {1e3 * double(std::clock()) / CLOCKS_PER_SEC,
          std::stod(pages.substr(pages.find(' '))) * double(getpagesize()) / kKiB};
}

int join(int ranks) {
  raise_open_file_limit();  // as every job does at its start
  std::array<int, 2> port_pipe{};
  if (pipe(port_pipe.data()) != 0) return 1;
  const pid_t child = fork();
  if (child == 0) simulate_ranks(ranks, port_pipe[0]);

  EventLoop loop;
  Mailbox<bool> joined;
  const Usage before = usage();
  const Clock::time_point start = Clock::now();
  Hub hub(loop, {.world_size = ranks, .token = kToken, .timeouts = {Seconds(10), Seconds(10)}},
          {[](const std::string&) {}, [&](const auto&) { joined.put(true); },
           [&](const EarlyEnd&) { joined.put(false); }, [] {}});
  const std::uint16_t port = hub.port();
  const bool all = write(port_pipe[1], &port, sizeof port) == sizeof port && joined.take();
  const Seconds took = Clock::now() - start;
  const Usage after = usage();
  loop.stop();
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  fmt::print(
      "{:>5} ranks {} in {:.3f} s; per rank, the hub spent {:.0f} us of CPU and {:.1f} KiB\n",
      ranks, all ? "joined" : "FAILED to join", took.count(),
      1e3 * (after.cpu_ms - before.cpu_ms) / ranks,
      (after.resident_kib - before.resident_kib) / ranks);
  return all ? 0 : 1;
}

}  // namespace
}  // namespace collbench

int main(int argc, char** argv) try {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(1024, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
  return collbench::join(argc > 1 ? std::stoi(argv[1]) : 1024);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
