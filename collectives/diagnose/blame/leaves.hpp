#pragma once

#include "collectives/diagnose/blame/samples.hpp"

namespace collbench {

/// Finds the groups of ports that reach each other at full speed. Without a topology they become
/// the fabric's leaves, the largest first. With one, ports in another leaf's group are moved there.
std::vector<Miscabled> measure_leaves(Fabric& fabric, std::span<const Sample> samples,
                                      double threshold);

}  // namespace collbench
