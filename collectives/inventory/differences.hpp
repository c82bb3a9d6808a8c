#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

struct HostGroup {
  std::string value;
  std::vector<std::string> hosts;
};

struct FactSpread {
  std::string key;
  std::string label;
  std::vector<HostGroup> groups;  // the largest first
};

/// The hosts by their value, for each fact that should be the same on all.
std::vector<FactSpread> spread_of_facts(std::span<const HostInfo> hosts);

/// A `host_difference` for each fact in which a minority differs from the majority. What differs
/// by nature, such as addresses and serial numbers, gives none. A variable whose value may
/// differ by host gives one when only some hosts have it.
std::vector<Finding> compare_hosts(std::span<const HostInfo> hosts);

}  // namespace collbench
