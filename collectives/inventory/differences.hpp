#pragma once

#include <span>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// A `host_difference` for each fact in which a minority differs from the majority. What differs
/// by nature, such as addresses and serial numbers, gives none.
std::vector<Finding> compare_hosts(std::span<const HostInfo> hosts);

}  // namespace collbench
