// Device memory is a range of addresses that fault when touched, with its bytes kept elsewhere.

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <vector>

#include "state.hpp"

namespace standin {
namespace {

struct Allocation {
  std::size_t size = 0;
  std::byte* bytes = nullptr;
  std::shared_ptr<const void> holders = std::make_shared<char>();
};

using Allocations = std::map<std::uintptr_t, Allocation>;

struct Memory {
  std::mutex mutex;
  Allocations device;
  Allocations pinned;
  std::size_t used = 0;
};

std::size_t capacity() { return static_cast<std::size_t>(setting("STANDIN_MEMORY", 1LL << 30)); }

std::byte* map(std::size_t bytes, int protection) {
  void* memory =
      mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(memory != MAP_FAILED, "the host has too little memory for STANDIN_MEMORY");
  return static_cast<std::byte*>(memory);
}

Allocations::iterator holding(Allocations& allocations, const void* start, std::size_t bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return allocations.end();
  --found;
  const std::size_t offset = address - found->first;
  const bool fits = offset <= found->second.size && bytes <= found->second.size - offset;
  return fits ? found : allocations.end();
}

bool is_pinned(const void* host_memory, std::size_t bytes) {
  Memory& memory = global<Memory>();
  const std::lock_guard lock(memory.mutex);
  require(holding(memory.device, host_memory, 1) == memory.device.end(),
          "device memory was given where host memory belongs");
  return holding(memory.pinned, host_memory, bytes) != memory.pinned.end();
}

std::byte* view(CUdeviceptr address, std::size_t bytes) {
  return host_view(std::bit_cast<const void*>(address), bytes);
}

Allocation take(Allocations& allocations, std::uintptr_t address) {
  current_device();
  require(all_streams_are_idle(), "memory was freed while work was pending, which would block");
  const std::lock_guard lock(global<Memory>().mutex);
  const auto node = allocations.extract(address);
  require(!node.empty(), "memory was freed that is not allocated");
  require(node.mapped().holders.use_count() == 1, "memory was freed while it was registered");
  if (&allocations == &global<Memory>().device) global<Memory>().used -= node.mapped().size;
  munmap(node.mapped().bytes, node.mapped().size);
  return node.mapped();
}

}  // namespace

std::byte* host_view(const void* device_memory, std::size_t bytes) {
  Memory& memory = global<Memory>();
  const std::lock_guard lock(memory.mutex);
  const auto found = holding(memory.device, device_memory, bytes);
  require(found != memory.device.end(), "a buffer is not within an allocation of device memory");
  return found->second.bytes + (reinterpret_cast<std::uintptr_t>(device_memory) - found->first);
}

std::shared_ptr<const void> hold_allocation(const void* device_memory) {
  host_view(device_memory, 1);
  Memory& memory = global<Memory>();
  const std::lock_guard lock(memory.mutex);
  return holding(memory.device, device_memory, 1)->second.holders;
}

}  // namespace standin

using namespace standin;

CUresult cuDeviceTotalMem_v2(std::size_t* bytes, CUdevice /*dev*/) {
  *bytes = capacity();
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  current_device();
  const std::lock_guard lock(global<Memory>().mutex);
  *total = capacity();
  *free = capacity() - global<Memory>().used;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr* dptr, std::size_t bytesize) {
  current_device();
  if (bytesize == 0) return CUDA_ERROR_INVALID_VALUE;
  if (injects("allocation_failure") &&
      bytesize >= static_cast<std::size_t>(setting("STANDIN_FAULT_BYTES", 1 << 20))) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  Memory& memory = global<Memory>();
  const std::lock_guard lock(memory.mutex);
  if (bytesize > capacity() - memory.used) return CUDA_ERROR_OUT_OF_MEMORY;
  memory.used += bytesize;

  // A spare byte keeps one allocation's end from being the next one's start.
  *dptr = reinterpret_cast<CUdeviceptr>(map(bytesize + 1, PROT_NONE));
  std::byte* bytes = map(bytesize, PROT_READ | PROT_WRITE);
  std::memset(bytes, 0xCD, std::min<std::size_t>(bytesize, 1 << 16));  // fresh memory is not zero
  memory.device[*dptr] = {.size = bytesize, .bytes = bytes};
  count_alive("device memory", +1);
  return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr dptr) {
  munmap(std::bit_cast<void*>(dptr), take(global<Memory>().device, dptr).size + 1);
  count_alive("device memory", -1);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** pp, std::size_t bytesize, unsigned int /*Flags*/) {
  current_device();
  std::byte* bytes = map(bytesize, PROT_READ | PROT_WRITE);
  const std::lock_guard lock(global<Memory>().mutex);
  global<Memory>().pinned[reinterpret_cast<std::uintptr_t>(bytes)] = {bytesize, bytes};
  *pp = bytes;
  count_alive("pinned memory", +1);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* p) {
  take(global<Memory>().pinned, reinterpret_cast<std::uintptr_t>(p));
  count_alive("pinned memory", -1);
  return CUDA_SUCCESS;
}

// Each range is checked when the call is made, and looked up again when the work runs, by when it
// may have been freed.

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dstDevice, const void* srcHost, std::size_t ByteCount,
                              CUstream hStream) {
  view(dstDevice, ByteCount);
  // The driver reads pageable memory before it returns, and pinned memory only when the copy runs.
  const auto* first = static_cast<const std::byte*>(srcHost);
  std::vector<std::byte> staged;
  if (!is_pinned(srcHost, ByteCount)) staged.assign(first, first + ByteCount);
  enqueue(hStream, [=] {
    std::memcpy(view(dstDevice, ByteCount), staged.empty() ? first : staged.data(), ByteCount);
  });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync_v2(void* dstHost, CUdeviceptr srcDevice, std::size_t ByteCount,
                              CUstream hStream) {
  view(srcDevice, ByteCount);
  enqueue(hStream, [=] { std::memcpy(dstHost, view(srcDevice, ByteCount), ByteCount); });
  if (!is_pinned(dstHost, ByteCount)) drain(hStream);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, std::size_t ByteCount,
                              CUstream hStream) {
  view(dstDevice, ByteCount);
  view(srcDevice, ByteCount);
  require(dstDevice + ByteCount <= srcDevice || srcDevice + ByteCount <= dstDevice,
          "the two sides of a copy overlap");
  enqueue(hStream,
          [=] { std::memcpy(view(dstDevice, ByteCount), view(srcDevice, ByteCount), ByteCount); });
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, std::size_t N, CUstream hStream) {
  view(dstDevice, N);
  enqueue(hStream, [=] { std::memset(view(dstDevice, N), uc, N); });
  return CUDA_SUCCESS;
}
