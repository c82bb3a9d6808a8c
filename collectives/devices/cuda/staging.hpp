#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <vector>

#include "collectives/devices/cuda/cuda_context.hpp"
#include "collectives/devices/queue.hpp"

namespace collbench {

/// Passes device memory through the host in pieces, with a fixed amount of pinned memory. Each
/// thread has two slots: it works on one while the other is being copied.
class Staging {
 public:
  Staging(CudaContext& context, std::size_t threads);

  void write(std::byte* target, std::size_t bytes, const Queue::Producer& produce);
  void read(const std::byte* source, std::size_t bytes, const Queue::Consumer& consume);
  /// Not a destructor, as freeing would wait for a stuck kernel.
  void free();

 private:
  struct Worker {
    CUstream stream;
    std::array<std::byte*, 2> slots;
  };
  class Pieces;

  void on_workers(std::size_t bytes, const std::function<void(const Worker&, Pieces&)>& work);
  void drain(const Worker& worker) const;

  CudaContext& context_;
  void* pinned_ = nullptr;
  std::vector<Worker> workers_;
};

/// This rank's share of the host's cores.
std::size_t staging_threads(int ranks_on_host);

}  // namespace collbench
