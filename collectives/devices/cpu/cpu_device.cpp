#include "collectives/devices/cpu/cpu_device.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "collectives/core/errors.hpp"

namespace collbench {
namespace {

/// Callers show progress between pieces.
constexpr std::size_t kPieceBytes = 4 * kMiB;

template <class Byte, class Handler>
void in_pieces(Byte* start, std::size_t bytes, const Handler& handle) {
  for (std::size_t offset = 0; offset < bytes; offset += kPieceBytes) {
    handle(offset, {start + offset, std::min(kPieceBytes, bytes - offset)});
  }
}

}  // namespace

Buffer CpuDevice::allocate(std::size_t bytes) {
  constexpr std::size_t kPageBytes = 4 * kKiB;
  void* memory = nullptr;
  if (posix_memalign(&memory, kPageBytes, std::max<std::size_t>(bytes, 1)) != 0) {
    throw OutOfMemory("{} of host memory could not be allocated", format_bytes(bytes));
  }
  return {static_cast<std::byte*>(memory), [](std::byte* owned) { std::free(owned); }};
}

void CpuDevice::write(std::byte* target, std::size_t bytes, const Producer& produce) {
  in_pieces(target, bytes, produce);
}

void CpuDevice::read(const std::byte* source, std::size_t bytes, const Consumer& consume) {
  in_pieces(source, bytes, consume);
}

void CpuDevice::upload(std::byte* target, std::span<const std::byte> source) {
  copy(target, source.data(), source.size());
}

void CpuDevice::download(std::span<std::byte> target, const std::byte* source) {
  copy(target.data(), source, target.size());
}

void CpuDevice::copy(std::byte* target, const std::byte* source, std::size_t bytes) {
  std::copy_n(source, bytes, target);
}

void CpuDevice::set(std::byte* target, std::byte value, std::size_t bytes) {
  std::memset(target, static_cast<int>(value), bytes);
}

void CpuDevice::reserve_marks(std::size_t count) { marks_.resize(std::max(marks_.size(), count)); }

}  // namespace collbench
