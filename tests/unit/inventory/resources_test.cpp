#include "collectives/inventory/resources.hpp"

#include <gmock/gmock.h>

#include "support/scratch_folder.hpp"

namespace collbench {
namespace {

using testing::_;
using testing::Pair;

TEST(Resources, EachLimitedCgroupAboveTheProcessIsAPool) {
  const ScratchFolder root;
  root.write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:     500 kB\n");
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/memory.max", "10000\n");
  root.write("sys/fs/cgroup/job/memory.current", "4000\n");
  root.write("sys/fs/cgroup/job/memory.stat", "anon 3000\ninactive_file 1000\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_THAT(own_resources(root.path()).free_memory,
              testing::ElementsAre(Pair(_, 512000), Pair(_, 7000)));
}

}  // namespace
}  // namespace collbench
