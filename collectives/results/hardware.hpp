#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace collbench {

// What a host's GPUs and adapters report. What cannot be read is empty, and an error count is its
// rise during the run.

/// A device's place on the PCI bus, and its link.
struct PciDevice {
  std::string address;               // "0000:1b:00.0"; empty for a virtual device
  std::vector<std::string> bridges;  // from the root complex down to the device
  std::optional<int> numa_node;
  std::optional<int> width;
  std::optional<int> generation;  // a GPU's is read only under load, as it drops when idle
  std::optional<int> max_width;   // the most that both the device and its slot allow
  std::optional<int> max_generation;
  std::optional<std::uint64_t> replays;
  std::vector<std::string> acs_bridges;  // those of the bridges that have ACS on
};

struct Nvlinks {
  int count = 0;
  int active = 0;
  bool to_switch = false;
  std::vector<std::string> peers;  // without a switch: the PCI address at the end of each link
  std::optional<std::uint64_t> errors;
  std::optional<std::uint64_t> recoveries;  // a link went down and was trained again
};

struct GpuState {
  int index = 0;  // as nvidia-smi numbers it
  std::string name;
  std::string uuid;
  std::optional<std::string> serial;
  std::optional<std::string> vbios;
  std::optional<int> compute_capability;  // 90 for 9.0
  PciDevice pci;
  Nvlinks nvlinks;
  std::optional<std::string> fabric;  // "ready", "degraded", "starting" or "failed"
  std::optional<std::string> clique;  // GPUs of one clique reach each other over NVLink
  bool mig = false;
  bool in_use = false;  // by another process, before the run or, in health, after it

  bool is_read = false;                                 // through NVML
  std::optional<std::string> lost;                      // the driver's error
  std::optional<std::uint64_t> uncorrected_ecc_errors;  // since the driver was loaded
  std::optional<std::string> row_remapping;             // "none", "pending" or "failed"
  std::optional<std::string> recovery_action;           // what the driver asks for, if anything
  std::vector<std::string> throttling;
  std::optional<double> throttled_share;  // of the samples under load
  std::vector<int> xids;
};

struct Adapter {
  std::string name;  // "eth0" or "mlx5_0:1"
  bool rdma = false;
  bool active = false;
  std::optional<std::string> link_layer;
  std::optional<double> rate_gbytes_s;  // empty for a virtual adapter, whose claim means nothing
  PciDevice pci;
};

struct Hardware {
  std::vector<GpuState> gpus;
  std::vector<Adapter> adapters;
  std::optional<bool> gpu_direct;  // the kernel lets an adapter reach GPU memory
  bool virtual_machine = false;
  std::optional<std::string> nvml_error;
  double watched_s = 0;
};

/// What a rank works with, and the NUMA nodes that those parts are on.
struct Affinity {
  std::vector<int> cpu_numa_nodes;
  std::optional<int> gpu_numa_node;
  std::vector<std::string> adapters;  // empty when it is not known which the library uses
  std::optional<int> adapter_numa_node;
};

}  // namespace collbench
