#include "collectives/devices/cpu/cpu_device.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "collectives/core/errors.hpp"

namespace collbench {

Buffer CpuDevice::allocate(std::size_t bytes) {
  constexpr std::size_t kPageBytes = 4 * kKiB;
  void* memory = nullptr;
  if (posix_memalign(&memory, kPageBytes, std::max<std::size_t>(bytes, 1)) != 0) {
    throw OutOfMemory("{} of host memory could not be allocated", format_bytes(bytes));
  }
  return {static_cast<std::byte*>(memory), [](std::byte* owned) { std::free(owned); }};
}

std::unique_ptr<Queue> CpuDevice::make_queue() {
  return std::make_unique<CpuQueue>(*this, /*is_blocking=*/false);
}

std::unique_ptr<Event> CpuDevice::make_event() { return std::make_unique<CpuEvent>(*this); }

void CpuDevice::poll() {
  for (CpuQueue* queue : queues_) queue->advance();
  std::this_thread::yield();
}

}  // namespace collbench
