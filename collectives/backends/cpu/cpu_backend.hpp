#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/devices/cpu/cpu_device.hpp"

namespace collbench {

/// What the backends on a CpuDevice share.
class CpuBackend : public Backend {
 public:
  CpuBackend(Device& device, int world_rank)
      : device_(dynamic_cast<CpuDevice&>(device)), world_rank_(world_rank) {}

  std::byte* allocate_arena(std::size_t bytes) final {
    return (arena_ = device_.allocate(bytes)).get();
  }

 protected:
  int world_rank() const { return world_rank_; }
  int rank_among(const std::vector<int>& ranks) const {
    return static_cast<int>(std::ranges::find(ranks, world_rank_) - ranks.begin());
  }
  Communicator& keep(std::unique_ptr<Communicator> communicator) {
    return *communicators_.emplace_back(std::move(communicator));
  }

 private:
  CpuDevice& device_;
  int world_rank_;
  Buffer arena_;
  std::vector<std::unique_ptr<Communicator>> communicators_;
};

}  // namespace collbench
