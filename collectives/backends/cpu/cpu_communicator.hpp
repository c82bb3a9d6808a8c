#pragma once

#include <cstdint>
#include <functional>

#include "collectives/backends/communicator.hpp"
#include "collectives/devices/cpu/cpu_queue.hpp"

namespace collbench {

/// What the communicators on a CpuDevice share.
class CpuCommunicator : public Communicator {
 public:
  CpuCommunicator(int rank, int size) : rank_(rank), size_(size) {}

  int rank() const final { return rank_; }
  int size() const final { return size_; }

 protected:
  /// Whether `part` is this rank's block of `whole`, which makes a call in place.
  bool is_own_block(In part, In whole, std::size_t count, DataType type) const {
    return part == whole + static_cast<std::size_t>(rank_) * count * size_of(type);
  }

  static bool is_blocking(const Queue& queue) {
    return static_cast<const CpuQueue&>(queue).is_blocking();
  }

  /// Runs `start` when the queue reaches this point and this communicator's earlier calls have
  /// finished. It begins the call, and returns the test for its end.
  void enqueue(Queue& queue, std::function<CpuQueue::Task()> start) {
    static_cast<CpuQueue&>(queue).enqueue([this, turn = queued_calls_++, start = std::move(start),
                                           has_ended = CpuQueue::Task()]() mutable {
      if (finished_calls_ < turn) return false;
      if (!has_ended) has_ended = start();
      if (!has_ended()) return false;
      ++finished_calls_;
      return true;
    });
  }

 private:
  int rank_;
  int size_;
  std::uint64_t queued_calls_ = 0;
  std::uint64_t finished_calls_ = 0;
};

}  // namespace collbench
