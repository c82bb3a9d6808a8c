#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "collectives/results/finding.hpp"

namespace collbench {

/// A host's error counters, by port and name: "mlx5_0:1 symbol_error".
using Counters = std::map<std::string, std::uint64_t>;

struct HostCounters {
  std::string host;
  Counters before;
  Counters after;
};

/// A warning for each host whose counters rose.
std::vector<Finding> check_counters(std::span<const HostCounters> hosts);

}  // namespace collbench
