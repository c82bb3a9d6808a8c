#pragma once

#include <cstdint>
#include <vector>

#include "collectives/analysis/hangs/job_calls.hpp"

namespace collbench {

/// Ways to tell how long a rank waited in a call. Only the last compares the clocks of two hosts.
enum class WaitMeasure : std::uint8_t {
  /// All members leave a call together, so the last to arrive spends the least time in it.
  duration,
  /// The same, from when the host issued the call until PyTorch's watchdog saw it done.
  seen_done,
  /// The same, until the rank's next call. It misses a delay that comes before every call.
  next_call,
  /// By arrival, on clocks that are aligned at a call which all ranks passed quickly.
  aligned_arrival,
  /// By arrival, on the clocks as they are. A late rank and a clock that is ahead look the same.
  arrival,
};

/// For each rank and each of its calls, the seconds that it waited for other ranks.
using CallWaits = std::vector<std::vector<float>>;

/// Empty if the traces lack what the measure needs.
CallWaits measure_waits(const JobCalls& job, WaitMeasure measure);

}  // namespace collbench
