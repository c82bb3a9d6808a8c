#pragma once

#include <span>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// A `host_difference` for each fact in which a minority differs from the majority. What differs
/// by nature, such as addresses and serial numbers, gives none. A variable whose value may
/// differ by host gives one when only some hosts have it.
std::vector<Finding> compare_hosts(std::span<const HostInfo> hosts);

}  // namespace collbench
