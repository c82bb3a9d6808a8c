#pragma once

#include <random>

#include "collectives/diagnose/plan/round.hpp"

namespace collbench {

/// The probes that best tell the open explanations apart. None when nothing is open.
/// Probes that need quiet uplinks and those that do not take turns to choose first.
std::vector<Pairing> plan_retests(const Assessment& assessment, int turn, std::mt19937_64& random);

}  // namespace collbench
