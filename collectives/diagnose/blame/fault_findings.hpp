#pragma once

#include <chrono>

#include "collectives/diagnose/blame/faults.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// One finding for each fault that is worth reporting. `started_at` dates the bad periods.
std::vector<Finding> fault_findings(
    const Assessment& assessment, std::optional<std::chrono::system_clock::time_point> started_at);

/// "node3", or "rank 3" for paths inside a host.
std::string site_name(const Fabric& fabric, Index port);

/// Whether a slower path is too slow to be by design. NVLink may be any number of times faster.
bool is_far_too_slow(const Fabric& fabric, double gbytes_s, double usual_gbytes_s);

}  // namespace collbench
