#include "collectives/workloads/operation.hpp"

#include <algorithm>

namespace collbench {

void PhaseClock::start() {
  laps_.clear();
  running_ = true;
  stopwatch_.reserve(1);
  stopwatch_.mark(0);
}

void PhaseClock::record(std::string_view name) {
  laps_.push_back(name);
  stopwatch_.reserve(laps_.size() + 1);
  stopwatch_.mark(laps_.size());
}

std::vector<PhaseTime> PhaseClock::stop() {
  running_ = false;
  std::vector<PhaseTime> phases;
  for (std::size_t i = 0; i < laps_.size(); ++i) {
    auto phase = std::ranges::find(phases, laps_[i], &PhaseTime::name);
    if (phase == phases.end()) phase = phases.insert(phase, {std::string(laps_[i])});
    phase->median_us += stopwatch_.between(i, i + 1).count();
  }
  return phases;
}

}  // namespace collbench
