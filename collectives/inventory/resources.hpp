#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace collbench {

/// What a process may use, and with whom it shares it. Containers and network namespaces can look
/// like separate hosts and still share a machine.
struct Resources {
  std::string machine;
  /// The bytes still free in the machine and in each cgroup above the process that has a limit.
  /// Processes that share one know it by the same name.
  std::map<std::string, std::uint64_t> free_memory;
  std::vector<int> cpus;
};

Resources own_resources(const std::filesystem::path& root = "/");

}  // namespace collbench
