#include "collectives/inventory/counter_checks.hpp"

namespace collbench {

std::vector<Finding> check_counters(std::span<const HostCounters> hosts) {
  std::vector<Finding> findings;
  for (const HostCounters& host : hosts) {
    std::vector<std::string> names;
    std::vector<std::uint64_t> rises;
    for (const auto& [name, after] : host.after) {
      // A counter that was reset or has just appeared is left out.
      const auto before = host.before.find(name);
      if (before == host.before.end() || after <= before->second) continue;
      names.push_back(name);
      rises.push_back(after - before->second);
    }
    if (names.empty()) continue;
    findings.push_back(make_finding(Reason::error_counters_rose,
                                    {{"counters", names}, {"rises", rises}}, {}, {host.host}));
  }
  return findings;
}

}  // namespace collbench
