#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/inventory/nvml_abi.hpp"
#include "collectives/results/hardware.hpp"

namespace collbench {

struct NvmlApi;

/// What changes with a GPU's load.
struct GpuSample {
  std::vector<std::string> throttling;  // without normal causes, such as a power cap
  std::optional<int> pcie_generation;   // this and the next are empty while it is idle
  std::optional<int> pcie_width;
};

/// One GPU, as NVML shows it. It records Xid errors for as long as it lives. Any call may hang in a
/// broken driver.
class NvmlGpu {
 public:
  /// Those that this process may see. Throws EnvironmentError when NVML does not start.
  static std::vector<NvmlGpu> all();
  /// Throws the same, also when NVML does not know the address.
  static NvmlGpu at(const std::string& pci_address);

  /// Its error counts are totals, and its Xids those since the last call.
  GpuState read() const;
  GpuSample sample() const;

 private:
  NvmlGpu(std::shared_ptr<const NvmlApi> api, nvml::Status found, nvml::Device device,
          unsigned index);

  void read_identity(GpuState& gpu) const;
  void read_memory_errors(GpuState& gpu) const;
  void read_fabric(GpuState& gpu) const;
  Nvlinks read_nvlinks() const;
  bool is_in_use() const;
  std::vector<int> take_xids() const;
  std::optional<std::uint64_t> field(nvml::Field field, unsigned link = 0) const;
  std::optional<std::uint64_t> sum_of(std::initializer_list<nvml::Field> fields,
                                      unsigned links) const;

  std::shared_ptr<const NvmlApi> api_;
  nvml::Status found_;
  nvml::Device device_;
  unsigned index_;
  std::shared_ptr<nvml::EventSetHandle> events_;
};

}  // namespace collbench
