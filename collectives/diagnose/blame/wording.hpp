#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/diagnose/blame/assessment.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// "node3", or "rank 3" when the sites are the ranks of one host.
std::string name_of(const Site& site);

Finding describe_fault(const Fault& fault, std::span<const Site> sites);

/// Tiers, slow rails, and channels that failed once and then passed.
std::vector<Finding> describe_fabric(const Assessment& assessment, std::span<const Site> sites,
                                     double threshold);

}  // namespace collbench
