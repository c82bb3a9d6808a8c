#include "collectives/inventory/part_counts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/core/text.hpp"
#include "collectives/inventory/affinity.hpp"

namespace collbench {
namespace {

ExpectationResult count_outcome(std::string_view name, const std::string& unit, int expected,
                                int found) {
  return {.rule = fmt::format("{}={}", name, expected),
          .subject = unit + " in each host",
          .unit = unit,
          .required = double(expected),
          .measured = found,
          .met = found >= expected};
}

std::vector<const Adapter*> counted_adapters(const Hardware& hardware,
                                             const Properties& variables) {
  const bool has_rdma = std::ranges::any_of(hardware.adapters, &Adapter::rdma);
  if (has_rdma && !hardware.gpus.empty()) return ports_of_gpus(hardware, variables);
  std::vector<const Adapter*> adapters;
  for (const Adapter& adapter : hardware.adapters) {
    if (adapter.rdma == has_rdma) adapters.push_back(&adapter);
  }
  return adapters;
}

}  // namespace

void expect_gpus(Report& report, int expected, std::span<const GpuCount> hosts) {
  const int fewest = hosts.empty() ? 0 : std::ranges::min(hosts, {}, &GpuCount::found).found;
  report.expectations.push_back(count_outcome("gpus", "GPUs", expected, fewest));
  for (const GpuCount& host : hosts) {
    if (host.found >= expected) continue;
    report.findings.push_back(
        make_finding(host.is_limited ? Reason::too_few_gpus_given : Reason::too_few_gpus,
                     {{"found_count", host.found}, {"expected_count", expected}}, {}, {host.host}));
  }
}

void expect_adapters(Report& report, int expected, const HostInfo& host) {
  int active = 0;
  std::vector<std::string> down;
  for (const Adapter* adapter : counted_adapters(host.hardware, report.run.variables)) {
    if (adapter->active) {
      ++active;
    } else {
      down.push_back(adapter->name);
    }
  }
  report.expectations.push_back(count_outcome("adapters", "adapters", expected, active));
  if (active >= expected) return;
  // A mistake in NCCL_IB_HCA is not a fault of the host.
  const bool are_left_out =
      down.empty() &&
      std::ranges::count_if(counted_adapters(host.hardware, {}), &Adapter::active) >= expected;
  report.findings.push_back(
      make_finding(Reason::too_few_adapters,
                   {{"found_count", active},
                    {"expected_count", expected},
                    {"are_left_out", are_left_out},
                    {"down", down.empty() ? EvidenceValue() : EvidenceValue(some_of(down, 4))}},
                   {}, std::vector(are_left_out ? 0 : 1, host.name)));
}

}  // namespace collbench
