#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/devices/gpu.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// The GPUs of one host, as its ranks see them.
struct HostGpus {
  std::string host;
  std::vector<int> ranks;
  std::string model;
  int visible = 0;  // to one rank
  int used = 0;     // by all its ranks, once their backends are open
  GpuAllocation allocation;
};

/// Whether the job was given no more than the GPUs that were found, although the host has more.
bool is_limited_to(const GpuAllocation& allocation, int found);

/// An error for each host that has fewer GPUs than others with the same model, unless the job was
/// given no more. Unless more are installed, it may be another kind of host: if its number is the
/// more common one, or divides the larger one (4 against 8) and is not a single exception.
std::vector<Finding> find_missing_gpus(std::span<const HostGpus> hosts);

/// Warnings of GPUs that the job was not given, that the driver does not show, or that have no
/// rank.
std::vector<Finding> find_untested_gpus(std::span<const HostGpus> hosts);

}  // namespace collbench
