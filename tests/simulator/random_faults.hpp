#pragma once

#include <random>
#include <vector>

#include "tests/simulator/fabric.hpp"
#include "tests/simulator/faults.hpp"
#include "tests/simulator/routes.hpp"

namespace collbench::simulation {

/// A fault of this kind at a random place, strong enough that an operator would want it fixed.
Fault random_fault(FaultKind kind, const Fabric& fabric, std::mt19937_64& random);

/// Whether probes between ranks of the same rail could show each of the faults, and say where it
/// is. These could not:
/// - A fault whose every adapter is behind dead parts, or parts with the same symptom (a slow
///   adapter on a slow rail): its probes look the same without it. Faulty uplinks hide only faults
///   of their leaf and of pairs, because the hosts below can still probe each other.
/// - A faulty leaf with one host of the job: that host's adapters would explain the same probes.
/// - Faulty uplinks with fewer than two healthy leaves on their rail: either end of the only path
///   could be at fault.
/// - A faulty leaf with no healthy leaf on its rail: it looks like a fault of the rail.
/// - A spine that joins fewer than three leaves, or a second faulty spine: no probe sees its route.
/// - Lost uplinks, or slow ones with adaptive routing, that still carry 70% of what the job could
///   send through them before: no probe would be much slower.
/// - A faulty rail with no healthy rail to compare it with.
bool are_observable(const std::vector<Fault>& faults, const Fabric& fabric, Routing routing);

/// One to three observable faults of mixed kinds. Only a full diagnosis probes every pair of hosts.
std::vector<Fault> draw_faults(const Fabric& fabric, Routing routing, bool with_pairs,
                               std::mt19937_64& random);

}  // namespace collbench::simulation
