#pragma once

#include <filesystem>
#include <future>
#include <set>
#include <thread>
#include <vector>

#include "collectives/core/units.hpp"
#include "collectives/inventory/nvml.hpp"

namespace collbench {

/// Reads GPUs and adapters when it is made and at `finish`, and so sees what happened in between.
class HardwareWatch {
 public:
  /// The part of a host to watch.
  struct Scope {
    bool all_gpus = false;
    /// As far as it is known without NVML. This process loads it, so it is also sampled.
    std::optional<GpuState> own_gpu;
    bool adapters = false;
  };

  explicit HardwareWatch(Scope scope, std::filesystem::path root = "/");
  ~HardwareWatch();

  /// At the start, with no error counted yet.
  Hardware first_reading() const;
  Hardware finish();

 private:
  struct Load {
    int samples = 0;
    int throttled_samples = 0;
    std::set<std::string> throttling;
    std::optional<int> pcie_generation;  // the highest
    std::optional<int> pcie_width;       // the largest
  };

  Hardware read() const;
  void sample();
  void stop_sampling();

  Scope scope_;
  std::filesystem::path root_;
  std::vector<NvmlGpu> gpus_;
  std::optional<std::string> nvml_error_;
  Clock::time_point started_ = Clock::now();
  Hardware first_;
  Load load_;  // the sampler's until it has stopped
  std::promise<void> stop_;
  std::thread sampler_;
};

}  // namespace collbench
