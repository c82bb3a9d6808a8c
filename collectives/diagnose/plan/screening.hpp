#pragma once

#include <random>

#include "collectives/diagnose/plan/round.hpp"

namespace collbench {

// The rounds that need no results.

/// Round `index` of a round-robin, which has `round_robin_length` rounds.
std::vector<Pairing> round_robin(std::span<const Index> sites, std::size_t index);
std::size_t round_robin_length(std::size_t site_count);

/// Each site with the one before it, then with the one after it. Neighbours tend to share a leaf.
std::vector<Round> neighbour_rounds(std::size_t site_count);

/// Pairs inside each leaf, beside one pair at a time between leaves. Then whole leaves send to each
/// other, in `load_cycles` times three rounds.
std::vector<Round> leaf_rounds(const Fabric& fabric, std::size_t load_cycles,
                               std::mt19937_64& random);

/// All hosts with random partners. One pair in five times small messages meanwhile.
Round bisection_round(std::size_t host_count, std::mt19937_64& random);

}  // namespace collbench
