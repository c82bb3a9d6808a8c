#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

namespace collbench {

enum class Phase : std::uint8_t {
  waiting,  // for other ranks, on the control channel
  // On its own.
  starting,
  filling,
  checking,
  reporting,
  printing,  // for as long as the reader of standard output likes
  // Inside the library, with other ranks.
  starting_library,
  connecting,
  calling,
  finishing,
};

struct Position {
  Phase phase = Phase::starting;
  std::string step;         // the case_id, or whatever else the ranks are doing together
  int group = 0;            // ranks of one group make the same calls in a step
  std::uint64_t calls = 0;  // begun in this step
  std::uint64_t ticks = 0;  // anything else that shows life

  bool operator==(const Position&) const = default;
};

/// Where this rank is. The measuring thread moves it at next to no cost; the watchdog reads it.
class Progress {
 public:
  void begin_step(std::string step, int group = 0) {
    const std::lock_guard lock(mutex_);
    step_ = std::move(step);
    group_ = group;
    calls_ = 0;
    tick();
  }

  /// Returns the phase that it leaves.
  Phase enter(Phase phase) {
    tick();
    return phase_.exchange(phase, std::memory_order_relaxed);
  }

  void begin_call() {
    calls_.store(calls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  /// Any thread may call this.
  void tick() { ticks_.fetch_add(1, std::memory_order_relaxed); }

  Position position() const {
    const std::lock_guard lock(mutex_);
    return {phase_, step_, group_, calls_, ticks_};
  }

 private:
  mutable std::mutex mutex_;
  std::string step_;
  int group_ = 0;
  std::atomic<Phase> phase_ = Phase::starting;
  std::atomic<std::uint64_t> calls_ = 0;
  std::atomic<std::uint64_t> ticks_ = 0;
};

}  // namespace collbench
