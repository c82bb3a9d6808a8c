#pragma once

#include <cstdint>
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

}  // namespace collbench
