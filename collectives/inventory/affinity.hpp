#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// The NUMA nodes that hold any of these CPUs.
std::vector<int> numa_nodes_of(std::span<const int> cpus, const std::filesystem::path& root = "/");

/// The adapters among which NCCL chooses, under these variables. Without RDMA that is one network
/// interface, or none if it cannot be told which.
std::vector<std::string> adapters_for_rdma_library(std::span<const Adapter> adapters,
                                                   const Properties& variables);

/// The RDMA ports, active or not, that NCCL may use under these variables and that are nearest to
/// some GPU. That leaves out the ports for storage and management, as far as they can be told.
std::vector<const Adapter*> ports_of_gpus(const Hardware& hardware, const Properties& variables);

/// The host's only active adapter, if it has just one.
std::vector<std::string> only_adapter(std::span<const Adapter> adapters);

/// For the ranks of one host, whose `affinity.adapters` list all that they may use. Keeps those
/// nearest to each rank's GPU, shared out as NCCL does, and fills in the NUMA nodes.
void settle_affinities(std::span<RankInfo* const> ranks, const Hardware& hardware);

/// Null when it is not listed.
const GpuState* gpu_of(const RankInfo& rank, const Hardware& hardware);
const Adapter* adapter_named(const std::string& name, const Hardware& hardware);

/// Warnings of ranks whose CPUs or adapter are on another NUMA node than their GPU.
std::vector<Finding> check_affinities(const Report& report);

}  // namespace collbench
