#include "collectives/inventory/resources.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/stat.h>

#include <sys/resource.h>
#include <unistd.h>
#include <algorithm>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/inventory/sysfs.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

struct CgroupVersion {
  std::string_view controllers;  // as /proc/self/cgroup names its hierarchy
  const char* mount;
  const char* limit;
  const char* usage;
  const char* reclaimable;
};

constexpr std::array<CgroupVersion, 2> kCgroupVersions{{
    {"", "sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"},
    {"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file"},
}};

void add_cgroup(Resources& resources, const CgroupVersion& version, const fs::path& folder) {
  const auto limit = read_number(folder / version.limit);
  struct stat identity {};
  if (!limit || stat(folder.c_str(), &identity) != 0) return;
  const std::uint64_t room = std::min(*limit, UINT64_MAX / 2) +
                             read_number(folder / "memory.stat", version.reclaimable).value_or(0);
  const std::uint64_t used = read_number(folder / version.usage).value_or(0);
  resources.free_memory[fmt::format("{}/{}", resources.machine, identity.st_ino)] =
      room - std::min(used, room);
}

void add_cgroups(Resources& resources, const fs::path& root) {
  const std::string text = read_small_file(root / "proc/self/cgroup").value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> parts = split(line, ':');
    for (const CgroupVersion& version : kCgroupVersions) {
      if (parts.size() != 3 || parts[1] != version.controllers) continue;
      fs::path folder = root / version.mount;
      add_cgroup(resources, version, folder);
      for (const fs::path& step : fs::path(parts[2]).relative_path()) {
        add_cgroup(resources, version, folder /= step);
      }
    }
  }
}

std::vector<int> allowed_cpus() {
  cpu_set_t allowed;
  std::vector<int> cpus;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

}  // namespace

Resources own_resources(const fs::path& root) {
  Resources resources{read_small_file(root / "proc/sys/kernel/random/boot_id").value_or("")};
  if (const auto kib = read_number(root / "proc/meminfo", "MemAvailable")) {
    resources.free_memory[resources.machine] = *kib * kKiB;
  }
  add_cgroups(resources, root);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    const std::uint64_t used = read_number(root / "proc/self/status", "VmSize").value_or(0) * kKiB;
    resources.free_memory[fmt::format("{}/process {}", resources.machine, getpid())] =
        limit.rlim_cur - std::min<std::uint64_t>(used, limit.rlim_cur);
  }
  resources.cpus = allowed_cpus();
  return resources;
}

}  // namespace collbench
