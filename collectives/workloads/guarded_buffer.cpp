#include "collectives/workloads/guarded_buffer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace collbench {
namespace {

constexpr std::byte kGuard{0x5A};

}  // namespace

GuardedBuffer::GuardedBuffer(Arena& arena, Queue& queue, std::size_t bytes,
                             std::size_t misalign_bytes, std::size_t room_bytes)
    : queue_(&queue),
      data_(arena.take(misalign_bytes + std::max(bytes, room_bytes) + 2 * kGuardBytes) +
            misalign_bytes + kGuardBytes),
      bytes_(bytes) {
  queue.set(data_ - kGuardBytes, kGuard, kGuardBytes);
  queue.set(data_ + bytes, kGuard, kGuardBytes);
}

void GuardedBuffer::set(std::byte value) const {
  if (bytes_ > 0) queue_->set(data(), value, bytes_);
}

bool GuardedBuffer::guards_intact() const {
  if (data_ == nullptr) return true;
  std::array<std::byte, kGuardBytes> whole;
  std::array<std::byte, kGuardBytes> seen;
  whole.fill(kGuard);
  bool intact = true;
  for (std::byte* guard : {data() - kGuardBytes, data() + bytes_}) {
    queue_->download(seen, guard);
    if (std::memcmp(seen.data(), whole.data(), kGuardBytes) == 0) continue;
    intact = false;
    queue_->set(guard, kGuard, kGuardBytes);
  }
  return intact;
}

void check_guards(std::initializer_list<const GuardedBuffer*> buffers, Inspection& inspection) {
  for (const GuardedBuffer* buffer : buffers) {
    if (!buffer->guards_intact()) inspection.explanations = {{Cause::wrote_outside}};
  }
}

}  // namespace collbench
