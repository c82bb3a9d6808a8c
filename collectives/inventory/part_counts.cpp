#include "collectives/inventory/part_counts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/core/text.hpp"

namespace collbench {
namespace {

ExpectationResult count_outcome(std::string_view name, std::string unit, int expected, int found) {
  return {.rule = fmt::format("{}={}", name, expected),
          .subject = unit + " in each host",
          .unit = std::move(unit),
          .required = double(expected),
          .measured = found,
          .met = found >= expected};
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
  const std::vector<Adapter>& adapters = host.hardware.adapters;
  const bool has_rdma = std::ranges::any_of(adapters, &Adapter::rdma);
  int active = 0;
  std::vector<std::string> down;
  for (const Adapter& adapter : adapters) {
    if (adapter.rdma != has_rdma) continue;
    adapter.active ? static_cast<void>(++active) : down.push_back(adapter.name);
  }
  report.expectations.push_back(count_outcome("adapters", "adapters", expected, active));
  if (active >= expected) return;
  report.findings.push_back(
      make_finding(Reason::too_few_adapters,
                   {{"found_count", active},
                    {"expected_count", expected},
                    {"down", down.empty() ? EvidenceValue() : EvidenceValue(some_of(down, 4))}},
                   {}, {host.name}));
}

}  // namespace collbench
