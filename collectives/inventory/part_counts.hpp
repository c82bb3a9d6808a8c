#pragma once

#include <span>
#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

struct GpuCount {
  std::string host;
  int found = 0;
  bool is_limited = false;  // the host may have more, which the job was not given
};

// Each lists the expectation in the report, and adds an error for each host that has too few.

void expect_gpus(Report& report, int expected, std::span<const GpuCount> hosts);

/// Counts the active RDMA ports that serve the GPUs, or all of them if no GPU is listed. On a host
/// that has no RDMA, it counts the network interfaces that are up.
void expect_adapters(Report& report, int expected, const HostInfo& host);

}  // namespace collbench
