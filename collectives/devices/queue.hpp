#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "collectives/core/units.hpp"

namespace collbench {

/// A point in a queue's work, which `Queue::record` sets.
class Event {
 public:
  virtual ~Event() = default;

  /// Whether the queue has passed this point. It does not wait.
  virtual bool is_reached() const = 0;

  /// Waits for this point, and not for later work. `earlier` must have been reached by then.
  virtual Microseconds since(const Event& earlier) const = 0;
};

/// Work that a Device does in order. Work on different queues may run at the same time.
///
/// `write`, `read`, `upload` and `download` first wait for the queue, and are complete when they
/// return. The other calls, and those of a Communicator, may return before their work has run.
class Queue {
 public:
  /// Handles the piece of a range that starts `offset` bytes into it. Pieces are cut at multiples
  /// of 64 KiB, and may be handled in any order and by several threads at once.
  using Producer = std::function<void(std::size_t offset, std::span<std::byte> piece)>;
  using Consumer = std::function<void(std::size_t offset, std::span<const std::byte> piece)>;
  using Work = std::function<void()>;

  virtual ~Queue() = default;

  virtual void write(std::byte* target, std::size_t bytes, const Producer& produce) = 0;
  virtual void read(const std::byte* source, std::size_t bytes, const Consumer& consume) = 0;

  /// Plain copies from and to host memory, as an application makes them.
  virtual void upload(std::byte* target, std::span<const std::byte> source) = 0;
  virtual void download(std::span<std::byte> target, const std::byte* source) = 0;

  virtual void copy(std::byte* target, const std::byte* source, std::size_t bytes) = 0;
  virtual void set(std::byte* target, std::byte value, std::size_t bytes) = 0;

  /// Delays the later work of this queue, while that of the others goes on.
  virtual void delay(Microseconds duration) = 0;
  /// Stands for a computation. On a CPU it keeps the thread from calling the library meanwhile.
  virtual void compute(Microseconds duration) { delay(duration); }

  virtual void record(Event& event) = 0;

  /// Delays the later work of this queue until the event, as it was last recorded, is reached.
  virtual void wait_for(const Event& event) = 0;

  /// Returns when all the work queued so far has run.
  virtual void wait() = 0;

  /// Records what `work` queues without running it; the result queues it again on each call.
  /// `work` must not wait. Devices without graphs return `work` itself.
  virtual Work capture(const Work& work) = 0;
};

}  // namespace collbench
