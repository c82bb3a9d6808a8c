#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>

#include "collectives/core/units.hpp"

namespace collbench {

/// Hands out slices of one allocation that lasts for the whole run.
///
/// NCCL caches registrations by address, and releases those of a destroyed graph only during some
/// later call. Memory that was freed and allocated again could therefore be used through a stale
/// registration.
class Arena {
 public:
  static constexpr std::size_t kAlignmentBytes = 4 * kKiB;

  explicit Arena(std::span<std::byte> memory = {}) : memory_(memory) {}

  std::size_t bytes() const { return memory_.size(); }

  /// Ranks that take the same sizes in the same order get the same offsets, which NVLS needs.
  std::byte* take(std::size_t bytes) {
    const std::size_t start =
        (used_bytes_ + kAlignmentBytes - 1) / kAlignmentBytes * kAlignmentBytes;
    if (start + bytes > memory_.size()) throw std::logic_error("a buffer lies outside the arena");
    used_bytes_ = start + bytes;
    return memory_.data() + start;
  }

  /// Gives up all slices.
  void clear() { used_bytes_ = 0; }

 private:
  std::span<std::byte> memory_;
  std::size_t used_bytes_ = 0;
};

}  // namespace collbench
