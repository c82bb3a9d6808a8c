#pragma once

#include "collectives/backends/communicator.hpp"

namespace collbench {

/// What the communicators on host memory share.
class CpuCommunicator : public Communicator {
 public:
  CpuCommunicator(Device& device, int rank, int size) : device_(device), rank_(rank), size_(size) {}

  int rank() const final { return rank_; }
  int size() const final { return size_; }
  Buffer allocate(std::size_t bytes) final { return device_.allocate(bytes); }

 protected:
  /// Whether `part` is this rank's block of `whole`, which makes a call in place.
  bool is_own_block(In part, In whole, std::size_t count, DataType type) const {
    return part == whole + static_cast<std::size_t>(rank_) * count * size_of(type);
  }

 private:
  Device& device_;
  int rank_;
  int size_;
};

}  // namespace collbench
