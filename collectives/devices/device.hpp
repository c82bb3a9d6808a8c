#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "collectives/core/units.hpp"

namespace collbench {

/// Owns memory of a Device, which the host may not be able to touch. Freeing never throws.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// Where a back end's buffers live, and the ordered queue that its work runs on.
///
/// `copy`, `set`, `mark` and a Communicator's calls may return before they have run. Everything
/// else first waits for the work queued so far, and is complete when it returns.
class Device {
 public:
  /// Handles the piece of a range that starts `offset` bytes into it. Pieces are cut at multiples
  /// of 64 KiB, and may be handled in any order and by several threads at once.
  using Producer = std::function<void(std::size_t offset, std::span<std::byte> piece)>;
  using Consumer = std::function<void(std::size_t offset, std::span<const std::byte> piece)>;
  using Work = std::function<void()>;

  virtual ~Device() = default;

  /// Aligned to at least 256 bytes. Throws OutOfMemory.
  virtual Buffer allocate(std::size_t bytes) = 0;

  virtual void write(std::byte* target, std::size_t bytes, const Producer& produce) = 0;
  virtual void read(const std::byte* source, std::size_t bytes, const Consumer& consume) = 0;

  /// Plain copies from and to host memory, as an application makes them.
  virtual void upload(std::byte* target, std::span<const std::byte> source) = 0;
  virtual void download(std::span<std::byte> target, const std::byte* source) = 0;

  virtual void copy(std::byte* target, const std::byte* source, std::size_t bytes) = 0;
  virtual void set(std::byte* target, std::byte value, std::size_t bytes) = 0;
  virtual void wait() = 0;

  /// Makes slots 0 to `count - 1` usable, so that `mark` itself costs next to nothing.
  virtual void reserve_marks(std::size_t count) = 0;
  /// Records in a slot the moment when the queue reaches this point.
  virtual void mark(std::size_t slot) = 0;
  /// Waits for the mark `to`, and not for later work.
  virtual Microseconds between(std::size_t from, std::size_t to) = 0;

  /// Records what `work` queues without running it; the result queues it again on each call.
  /// `work` must not wait. Devices without graphs return `work` itself.
  virtual Work capture(const Work& work) = 0;
};

}  // namespace collbench
