#pragma once

#include <cstddef>

#include "collectives/devices/arena.hpp"
#include "collectives/devices/queue.hpp"
#include "collectives/reference/inspection.hpp"

namespace collbench {

/// A slice of an arena with known bytes on both sides, which show a write outside it.
class GuardedBuffer {
 public:
  /// A page, so that the data stays aligned to one.
  static constexpr std::size_t kGuardBytes = Arena::kAlignmentBytes;

  GuardedBuffer() = default;
  /// It takes as much of the arena as a buffer of `room_bytes` would, if that is more.
  GuardedBuffer(Arena& arena, Queue& queue, std::size_t bytes, std::size_t misalign_bytes = 0,
                std::size_t room_bytes = 0);

  std::byte* data() const { return data_; }
  std::size_t bytes() const { return bytes_; }

  void set(std::byte value) const;
  /// Whether the guards are whole. Restores them, so that the next check is about the next call.
  bool guards_intact() const;

 private:
  Queue* queue_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

/// A write outside any of the buffers becomes the cause of whatever else the inspection found.
void check_guards(std::initializer_list<const GuardedBuffer*> buffers, Inspection& inspection);

}  // namespace collbench
