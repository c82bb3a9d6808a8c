#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tests/simulator/fabric.hpp"

namespace collbench::simulation {

enum class Routing : std::uint8_t {
  per_connection,  // hashed anew in each round, as the ports change
  per_pair,        // hashed once, as with MPI's lasting connections or static routing
  adaptive,        // packets are spread over all the uplinks of a switch
};

struct Hop {
  std::size_t cable = 0;
  bool upward = true;
};

/// A well-mixed hash of two numbers.
std::uint64_t hash_of(std::uint64_t first, std::uint64_t second);

/// The cables from one switch up to a common ancestor and down to another of the same layer, in no
/// order. The hash chooses among those whose speed is not 0. Nothing if there is no way.
std::optional<std::vector<Hop>> route(const Fabric& fabric, const std::vector<double>& cable_speeds,
                                      std::size_t from, std::size_t to, std::uint64_t hash);

}  // namespace collbench::simulation
