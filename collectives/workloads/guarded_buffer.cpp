#include "collectives/workloads/guarded_buffer.hpp"

#include <array>
#include <cstring>

namespace collbench {
namespace {

constexpr std::byte kGuard{0x5A};

}  // namespace

GuardedBuffer::GuardedBuffer(Device& device, Communicator* owner, std::size_t bytes,
                             std::size_t misalign_bytes)
    : device_(&device), front_bytes_(kGuardBytes + misalign_bytes), bytes_(bytes) {
  const std::size_t total = front_bytes_ + bytes + kGuardBytes;
  memory_ = owner != nullptr ? owner->allocate(total) : device.allocate(total);
  device.set(data() - kGuardBytes, kGuard, kGuardBytes);
  device.set(data() + bytes, kGuard, kGuardBytes);
}

void GuardedBuffer::set(std::byte value) const {
  if (bytes_ > 0) device_->set(data(), value, bytes_);
}

bool GuardedBuffer::guards_intact() const {
  if (!memory_) return true;
  std::array<std::byte, kGuardBytes> whole;
  std::array<std::byte, kGuardBytes> seen;
  whole.fill(kGuard);
  bool intact = true;
  for (std::byte* guard : {data() - kGuardBytes, data() + bytes_}) {
    device_->download(seen, guard);
    if (std::memcmp(seen.data(), whole.data(), kGuardBytes) == 0) continue;
    intact = false;
    device_->set(guard, kGuard, kGuardBytes);
  }
  return intact;
}

void check_guards(std::initializer_list<const GuardedBuffer*> buffers, Inspection& inspection) {
  for (const GuardedBuffer* buffer : buffers) {
    if (!buffer->guards_intact()) inspection.explanations = {{Cause::wrote_outside}};
  }
}

}  // namespace collbench
