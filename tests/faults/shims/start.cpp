// Makes one rank fail just before it would join the job. FAULT_RANK is the victim, and FAULT is
// `no_thread` or `die`.

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_victim() {
  constexpr std::array kRanks{"COLLBENCH_LOCAL_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"};
  return std::ranges::count(kRanks, variable("FAULT_RANK"), variable) > 0;
}

}  // namespace

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attr,
                              void* (*routine)(void*), void* arg) noexcept {
  static std::atomic<int> calls = 0;
  // The first thread only queries the drivers, so it may start.
  if (is_victim() && calls++ > 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));  // until the others wait for it
    if (variable("FAULT") == "die") kill(getpid(), SIGKILL);
    return EAGAIN;
  }
  const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return real(thread, attr, routine, arg);
}
