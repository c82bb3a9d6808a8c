#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "collectives/core/units.hpp"
#include "collectives/results/result.hpp"
#include "collectives/results/tuning.hpp"

namespace collbench {

/// One checked measurement of one candidate.
struct Trial {
  std::size_t candidate = 0;           // 0 is the default
  std::optional<std::uint64_t> calls;  // empty: as many as `run` would make
  bool isolated = false;               // one call at a time, whatever the timing is
};

struct RaceRules {
  double threshold = 0.05;  // the smallest gain that is worth a change
  Seconds budget{0.03};     // of a measurement
  bool is_pipelined = true;
  /// The winner at the last size. It wins a tie, so that one rule can cover both sizes.
  std::optional<std::string> previous_winner;
};

/// Measures the candidates that are not skipped in turns, drops the clear losers, and recommends
/// the best if fresh measurements confirm its gain. `tuned` is up to date whenever `measure` is
/// called.
void run_race(TunedCase& tuned, const RaceRules& rules,
              const std::function<Result(const Trial&)>& measure);

}  // namespace collbench
