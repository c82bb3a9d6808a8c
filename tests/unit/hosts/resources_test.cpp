#include "collectives/hosts/resources.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

namespace collbench {
namespace {

using testing::_;
using testing::Pair;

TEST(Resources, EachLimitedCgroupAboveTheProcessIsAPool) {
  const std::filesystem::path root = testing::TempDir() + "resources-" + std::to_string(getpid());
  const auto put = [&](const char* path, const char* text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  put("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:     500 kB\n");
  put("proc/self/cgroup", "0::/job/step\n");
  put("sys/fs/cgroup/job/memory.max", "10000\n");
  put("sys/fs/cgroup/job/memory.current", "4000\n");
  put("sys/fs/cgroup/job/memory.stat", "anon 3000\ninactive_file 1000\n");
  put("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_THAT(own_resources(root).free_memory,
              testing::ElementsAre(Pair(_, 512000), Pair(_, 7000)));
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace collbench
