#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace collbench {

struct Gpu {
  std::string name;
  std::string uuid;
  std::string pci_address;
  std::string driver;
  std::uint64_t memory_bytes = 0;
  std::uint64_t free_bytes = 0;  // 0 when it has not been opened
};

/// A machine's GPUs and this process's part of them, counted without the driver.
struct GpuAllocation {
  int installed = 0;
  std::optional<int> given;      // empty unless a variable, a cgroup or a container sets a limit
  bool may_be_misnamed = false;  // CUDA_VISIBLE_DEVICES may name GPUs that the machine never had
};

}  // namespace collbench
