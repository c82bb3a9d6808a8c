#pragma once

#include <algorithm>

#include "collectives/backends/backend.hpp"
#include "collectives/devices/cpu/cpu_device.hpp"

namespace collbench {

/// What the back ends on host memory share.
class CpuBackend : public Backend {
 public:
  explicit CpuBackend(int world_rank) : world_rank_(world_rank) {}

  Device& device() final { return device_; }
  std::optional<Gpu> gpu() const final { return std::nullopt; }

 protected:
  int world_rank() const { return world_rank_; }
  int rank_among(const std::vector<int>& ranks) const {
    return static_cast<int>(std::ranges::find(ranks, world_rank_) - ranks.begin());
  }
  Communicator& keep(std::unique_ptr<Communicator> communicator) {
    return *communicators_.emplace_back(std::move(communicator));
  }

 private:
  int world_rank_;
  CpuDevice device_;
  std::vector<std::unique_ptr<Communicator>> communicators_;
};

}  // namespace collbench
