#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/core/progress.hpp"
#include "collectives/devices/arena.hpp"
#include "collectives/devices/stopwatch.hpp"
#include "collectives/reference/inspection.hpp"
#include "collectives/workloads/case.hpp"

namespace collbench {

/// A rank's place in its group.
struct GroupMember {
  int rank = 0;
  int size = 1;
  Capabilities capabilities;

  std::size_t index() const { return static_cast<std::size_t>(rank); }
  std::size_t ranks() const { return static_cast<std::size_t>(size); }
};

/// Splits one call into named phases, when it is asked to.
class PhaseClock {
 public:
  PhaseClock(Device& device, Queue& queue) : stopwatch_(device, queue) {}

  void start();
  /// Ends a phase. Phases of the same name add up.
  void lap(std::string_view name) {
    if (running_) record(name);
  }
  std::vector<PhaseTime> stop();

 private:
  void record(std::string_view name);

  Stopwatch stopwatch_;
  bool running_ = false;
  std::vector<std::string_view> laps_;
};

/// All that an operation works with. It outlives the operation.
struct OperationContext {
  const Case& the_case;
  GroupMember member;
  Communicator& communicator;
  Queue& queue;
  Arena& arena;
  Store& store;
  Progress& progress;
  CallCounter& calls;
  PhaseClock& phases;
  CheckMode check;
  std::uint64_t seed;  // differs by case, group and pass
};

/// Calls that are only timed use buffers of their own, with other data. So a checked call can
/// follow them with no pause for filling, and nothing that they leave behind can pass for its
/// result.
enum class BufferSet : std::uint8_t { timed, checked };

/// One step on one rank. All ranks of a group make the same sequence of calls to it.
class Operation {
 public:
  virtual ~Operation() = default;

  /// Fills the checked set with the data of this call number, and poisons its outputs.
  virtual void prepare(std::uint64_t call) = 0;
  virtual void call(BufferSet set) = 0;
  /// After one call on the checked set.
  virtual Inspection inspect() = 0;
};

}  // namespace collbench
