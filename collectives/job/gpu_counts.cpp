#include "collectives/job/gpu_counts.hpp"

#include <algorithm>
#include <climits>
#include <map>

#include "collectives/core/append.hpp"

namespace collbench {
namespace {

/// Adds the host to the finding that says the same of others, or else adds a new one.
void add_warning(std::vector<Finding>& findings, const HostGpus& host, Reason reason,
                 Evidence evidence) {
  const Finding fresh = make_finding(reason, std::move(evidence));
  auto same = std::ranges::find(findings, fresh.evidence, &Finding::evidence);
  if (same == findings.end()) same = findings.insert(same, fresh);
  same->hosts.push_back(host.host);
  append(same->ranks, host.ranks);
}

/// `hosts_by_count` is of the hosts with the same model, of which some have `expected` GPUs.
bool has_lost_gpus(const HostGpus& host, int expected, const std::map<int, int>& hosts_by_count) {
  const int given = host.allocation.given.value_or(INT_MAX);
  if (host.visible >= given && given != host.allocation.installed) return false;
  if (host.visible < host.allocation.installed) return true;
  const int alike = hosts_by_count.at(host.visible);
  const int larger = hosts_by_count.at(expected);
  return expected % host.visible == 0 ? alike == 1 && larger > 1 : alike <= larger;
}

}  // namespace

bool is_limited_to(const GpuAllocation& allocation, int found) {
  const int given = allocation.given.value_or(INT_MAX);
  return allocation.may_be_misnamed || (found >= given && given != allocation.installed);
}

std::vector<Finding> find_missing_gpus(std::span<const HostGpus> hosts) {
  std::map<std::string, std::map<int, int>> hosts_by_count;  // by model
  for (const HostGpus& host : hosts) ++hosts_by_count[host.model][host.visible];

  std::vector<Finding> findings;
  for (const HostGpus& host : hosts) {
    const std::map<int, int>& counts = hosts_by_count[host.model];
    const auto expected = std::ranges::max_element(
        counts.upper_bound(host.visible), counts.end(), {},
        [](const auto& count) { return std::pair(count.second, count.first); });
    if (host.visible == 0 || expected == counts.end()) continue;
    if (!has_lost_gpus(host, expected->first, counts)) continue;
    findings.push_back(make_finding(
        Reason::gpus_missing, {{"visible_gpus", host.visible}, {"expected_gpus", expected->first}},
        host.ranks, {host.host}));
    findings.back().subject = {SubjectType::host, host.host};
  }
  return findings;
}

std::vector<Finding> find_untested_gpus(std::span<const HostGpus> hosts) {
  std::vector<Finding> findings;
  for (const HostGpus& host : hosts) {
    // Ranks that are each bound to one GPU may use them all.
    const int given = std::max(host.allocation.given.value_or(INT_MAX), host.used);
    if (given < host.allocation.installed) {
      add_warning(findings, host, Reason::gpus_withheld,
                  {{"given_gpus", given},
                   {"installed_gpus", host.allocation.installed},
                   {"ran_on_cpus", host.used == 0}});
    }
    // No error, as the bus also lists GPUs that are split by MIG or that another driver has.
    const int expected = std::min(given, host.allocation.installed);
    if (host.visible > 0 && std::max(host.visible, host.used) < expected) {
      add_warning(findings, host, Reason::gpus_unseen,
                  {{"visible_gpus", host.visible}, {"expected_gpus", expected}});
    }
    if (std::ssize(host.ranks) < host.visible) {
      add_warning(findings, host, Reason::gpus_unused,
                  {{"tested_gpus", host.ranks.size()}, {"visible_gpus", host.visible}});
    }
  }
  for (Finding& finding : findings) std::ranges::sort(finding.ranks);
  return findings;
}

}  // namespace collbench
