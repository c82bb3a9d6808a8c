#pragma once

#include <span>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// After a library that prefers RDMA has run between hosts: a `transport_fallback` for the hosts
/// with active RDMA ports that used sockets.
std::vector<Finding> check_transports(std::span<const HostInfo> hosts);

}  // namespace collbench
