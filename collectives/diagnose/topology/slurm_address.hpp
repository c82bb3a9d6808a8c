#pragma once

#include <span>
#include <string>

#include "collectives/results/topology.hpp"

namespace collbench {

/// What Slurm tells a task about the switches above its host.
struct SlurmAddress {
  std::string host;
  std::string address;  // SLURM_TOPOLOGY_ADDR: "spine[1-4].leaf2.n7"
  std::string pattern;  // SLURM_TOPOLOGY_ADDR_PATTERN: "switch.switch.node"
};

/// The fabric that the addresses describe, for `place_in`. A host is left out if its address names
/// no switch or cannot be understood, so without a topology in Slurm there are no attachments.
Topology topology_from_slurm(std::span<const SlurmAddress> addresses);

}  // namespace collbench
