#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "collectives/devices/gpu.hpp"
#include "collectives/devices/queue.hpp"

namespace collbench {

/// Owns memory of a Device, which the host may not be able to touch. Freeing never throws.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// The memory that a rank's buffers live in, and the queues that work on it. It must outlive its
/// buffers, queues and events.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::optional<Gpu> gpu() const = 0;

  /// Aligned to at least 256 bytes. Throws OutOfMemory.
  virtual Buffer allocate(std::size_t bytes) = 0;

  /// For work that overlaps with nothing. On a CPU, each call blocks until its work has run.
  virtual Queue& main_queue() = 0;

  /// A queue whose work may overlap with that of others. The ranks of a group must all use such
  /// queues for a call, or all use the main one: MPI does not match the two forms of a collective.
  virtual std::unique_ptr<Queue> make_queue() = 0;

  virtual std::unique_ptr<Event> make_event() = 0;

  /// Lets the work of all queues advance for a moment. Throws if some of it has failed.
  virtual void poll() = 0;

  /// The orderly end, after the backend's. No destructor does this, as it waits for all work.
  virtual void close() = 0;
};

}  // namespace collbench
