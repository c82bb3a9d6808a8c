#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "collectives/results/trace.hpp"

namespace collbench {

// A training job makes the same calls in every step.

/// For how many calls, going back from this one, the rank has repeated something that it did
/// earlier. A call that breaks the rank's pattern gives 0 or little.
std::size_t repeated_calls(const Trace& trace, std::size_t call);

/// Of ranks that disagree, the places of those that broke their pattern while the others kept
/// theirs, from each one's `repeated_calls`. Empty if they do not differ clearly.
std::vector<std::size_t> pattern_breakers(const std::vector<std::size_t>& repeated);

/// The number of calls in a step, if most of the trace repeats.
std::optional<std::size_t> calls_per_step(const Trace& trace);

}  // namespace collbench
