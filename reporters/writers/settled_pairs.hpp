#pragma once

#include <cstdint>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// From the least to the most severe.
enum class CellState : std::uint8_t { untested, measured, test_died, dead, wrong };

CellState state_of(const PairMeasurement& pair);

/// 0 when it is not known.
double bandwidth_of(const PairMeasurement& pair);

/// One measurement for each direction, rail and test. It is wrong data if any was seen, and a dead
/// probe if two died or the last did. Otherwise it is the best, as a retest that does better shows
/// that the first was noise. A probe under load counts only if it failed.
std::vector<const PairMeasurement*> settled_pairs(const Report& report);

}  // namespace collbench
