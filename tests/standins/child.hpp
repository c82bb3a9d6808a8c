#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <vector>

namespace standin {

constexpr unsigned kChildLimitSeconds = 20;

/// Runs `body(rank)` in one new process per rank, as the stand-ins keep their state for a
/// process's life. The test fails if any of them does, or passes its time limit.
inline void in_processes(int ranks, const std::function<void(int)>& body) {
  std::fflush(nullptr);
  std::vector<pid_t> children;
  for (int rank = 0; rank < ranks; ++rank) {
    children.push_back(fork());
    if (children.back() != 0) continue;
    alarm(kChildLimitSeconds);
    EXPECT_NO_THROW(body(rank));
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  for (const pid_t child : children) {
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

}  // namespace standin
