#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/workloads/plan/run_settings.hpp"
#include "collectives/workloads/workload.hpp"

namespace collbench {

/// What a plan has to fit. Every rank knows the same, so every rank makes the same plan.
struct Cluster {
  std::vector<int> host_of_rank;  // hosts count from 0; -1 for a rank that takes no part
  Capabilities backend;
  std::uint64_t memory_per_rank_bytes = UINT64_MAX;  // on the host, or the GPU, that has the least
  std::vector<int> absent_ranks = {};                // those that never joined
};

struct Plan {
  std::vector<Layout> layouts;
  std::vector<PlannedCase> cases;  // layout by layout; each is measured as a workload of its own
  Method method;
};

/// The cases point into `settings`. Throws UsageError.
Plan make_plan(const RunSettings& settings, const Cluster& cluster);

/// Why a case is skipped, if it is too large for its collective or for the memory.
std::optional<std::string> reason_to_skip(const Case& the_case, const Layout& layout,
                                          CheckMode check, const Cluster& cluster);

}  // namespace collbench
