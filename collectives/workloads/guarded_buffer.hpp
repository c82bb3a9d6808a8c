#pragma once

#include <cstddef>

#include "collectives/backends/communicator.hpp"
#include "collectives/reference/inspection.hpp"

namespace collbench {

/// Device memory with known bytes on both sides, which show a write outside it.
class GuardedBuffer {
 public:
  /// A page, so that the data stays aligned to one.
  static constexpr std::size_t kGuardBytes = 4 * kKiB;

  GuardedBuffer() = default;
  /// Takes the memory from `owner` if there is one, so that it can be registered there.
  GuardedBuffer(Device& device, Communicator* owner, std::size_t bytes,
                std::size_t misalign_bytes = 0);

  std::byte* data() const { return memory_.get() + front_bytes_; }
  std::size_t bytes() const { return bytes_; }

  void set(std::byte value) const;
  /// Whether the guards are whole. Restores them, so that the next check is about the next call.
  bool guards_intact() const;

 private:
  Device* device_ = nullptr;
  Buffer memory_;
  std::size_t front_bytes_ = 0;
  std::size_t bytes_ = 0;
};

/// A write outside any of the buffers becomes the cause of whatever else the inspection found.
void check_guards(std::initializer_list<const GuardedBuffer*> buffers, Inspection& inspection);

}  // namespace collbench
