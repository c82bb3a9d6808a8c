#pragma once

#include <string>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// Whether it is an error of a host's own GPUs or adapters.
bool is_hardware_fault(const Finding& finding);

/// Whether it is an error for which its hosts are at fault, beyond doubt.
bool blames_its_hosts(const Finding& finding);

/// The list of a diagnosis or a postmortem; or else the hosts that such errors blame, in order.
std::vector<std::string> hosts_to_drain(const Report& report);

/// Adds to a diagnosis's list the hosts whose hardware has a fault.
void drain_faulty_hardware(Report& report);

}  // namespace collbench
