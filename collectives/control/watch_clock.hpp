#pragma once

#include <algorithm>

#include "collectives/core/units.hpp"

namespace collbench {

/// The time for which this process has been watching. It stands still while the process is
/// suspended, so a job that is stopped and resumed as a whole has not timed out.
class WatchClock {
 public:
  static constexpr Seconds kTick{0.1};

  /// Called once per tick.
  Seconds advance() {
    watched_ = now();
    last_tick_ = Clock::now();
    return watched_;
  }

  Seconds now() const { return watched_ + std::min<Seconds>(Clock::now() - last_tick_, 5 * kTick); }

 private:
  Seconds watched_{0};
  Clock::time_point last_tick_ = Clock::now();
};

}  // namespace collbench
