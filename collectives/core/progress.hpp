#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

namespace collbench {

enum class Phase : std::uint8_t {
  waiting,  // for other ranks, on the control channel
  // On its own.
  starting,
  filling,
  computing,
  checking,
  reporting,
  printing,  // for as long as the reader of standard output takes
  // Inside the library, with other ranks.
  starting_library,
  connecting,
  calling,
  finishing,
};

/// One rank's calls on one communicator. All of its members make the same calls.
struct CallCounts {
  std::string communicator;
  std::uint64_t issued = 0;    // by the host
  std::uint64_t started = 0;   // reached by their queue
  std::uint64_t finished = 0;  // as far as the host has seen
  std::uint64_t returned = 0;  // to the host; 0 on all members where this is not observed

  bool operator==(const CallCounts&) const = default;
};

struct Position {
  Phase phase = Phase::starting;
  std::string step;               // the case_id, or whatever else the ranks are doing together
  std::vector<CallCounts> calls;  // in this step
  std::uint64_t ticks = 0;        // any other sign of progress

  bool operator==(const Position&) const = default;
};

/// Only one thread counts, so no atomic addition is needed. Another thread may read.
class CallCounter {
 public:
  explicit CallCounter(std::string communicator) : communicator_(std::move(communicator)) {}

  void issue() { increment(issued_); }
  void start() { increment(started_); }
  void finish() { increment(finished_); }
  void mark_returned() { increment(returned_); }

  /// For a call whose start is not observed.
  void issue_and_start() {
    issue();
    start();
  }

  void finish_all() { finished_ = issued_.load(); }

  const std::string& communicator() const { return communicator_; }
  CallCounts counts() const { return {communicator_, issued_, started_, finished_, returned_}; }

 private:
  using Count = std::atomic<std::uint64_t>;

  static void increment(Count& count) {
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  std::string communicator_;
  Count issued_ = 0;
  Count started_ = 0;
  Count finished_ = 0;
  Count returned_ = 0;
};

/// Where this rank is. The rank's own thread changes it, and the heartbeats carry it to the
/// watchdog.
class Progress {
 public:
  Progress() { begin_call(""); }

  void begin_step(std::string step) {
    const std::lock_guard lock(mutex_);
    step_ = std::move(step);
    counters_.clear();
    tick();
  }

  /// Begins a step that is one call of the named ranks, such as making their communicator.
  void begin_call(std::string step, const std::string& communicator = "world") {
    begin_step(std::move(step));
    counter(communicator).issue_and_start();
  }

  /// Valid until the next step begins.
  CallCounter& counter(const std::string& communicator) {
    const std::lock_guard lock(mutex_);
    for (CallCounter& counter : counters_) {
      if (counter.communicator() == communicator) return counter;
    }
    return counters_.emplace_back(communicator);
  }

  /// Returns the phase that it leaves.
  Phase enter(Phase phase) {
    tick();
    return phase_.exchange(phase, std::memory_order_relaxed);
  }

  Phase phase() const { return phase_; }

  /// Any thread may call this.
  void tick() { ticks_.fetch_add(1, std::memory_order_relaxed); }

  Position position() const {
    const std::lock_guard lock(mutex_);
    Position position{phase_, step_, {}, ticks_};
    for (const CallCounter& counter : counters_) position.calls.push_back(counter.counts());
    return position;
  }

 private:
  mutable std::mutex mutex_;
  std::string step_;
  std::deque<CallCounter> counters_;
  std::atomic<Phase> phase_ = Phase::starting;
  std::atomic<std::uint64_t> ticks_ = 0;
};

/// Sets the phase until the end of a scope.
class ScopedPhase {
 public:
  ScopedPhase(Progress& progress, Phase phase)
      : progress_(progress), before_(progress.enter(phase)) {}
  ScopedPhase(const ScopedPhase&) = delete;
  ScopedPhase& operator=(const ScopedPhase&) = delete;
  ~ScopedPhase() { progress_.enter(before_); }

 private:
  Progress& progress_;
  Phase before_;
};

}  // namespace collbench
