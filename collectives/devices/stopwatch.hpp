#pragma once

#include <memory>
#include <vector>

#include "collectives/devices/device.hpp"

namespace collbench {

/// Numbered marks on one queue, and the times between them.
class Stopwatch {
 public:
  Stopwatch(Device& device, Queue& queue) : device_(device), queue_(queue) {}

  /// Makes marks 0 to `count - 1` usable, so that `mark` itself costs next to nothing.
  void reserve(std::size_t count) {
    while (events_.size() < count) events_.push_back(device_.make_event());
  }

  void mark(std::size_t number) { queue_.record(*events_[number]); }

  /// Waits for the mark `to`.
  Microseconds between(std::size_t from, std::size_t to) const {
    return events_[to]->since(*events_[from]);
  }

 private:
  Device& device_;
  Queue& queue_;
  std::vector<std::unique_ptr<Event>> events_;
};

}  // namespace collbench
