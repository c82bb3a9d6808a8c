#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "collectives/workloads/replay/script.hpp"
#include "collectives/workloads/workload.hpp"

namespace collbench {

/// A script made ready for one job.
struct ReplayPlan {
  Workload workload;
  /// By case: the case that holds the other end of a send or a receive.
  std::vector<std::optional<std::size_t>> partners;
  /// By step: the same, and the time that the call took in the real job.
  std::vector<std::optional<std::size_t>> step_partners;
  std::vector<std::optional<double>> traced_us;
  std::vector<std::string> assumptions;
};

/// No block is run more than `most_repeats` times; without it, only a very long step is sampled.
/// With CheckMode::every, no two steps share a case. Throws UsageError for a script that does not
/// fit the ranks, or that would deadlock.
ReplayPlan plan_replay(const Script& script, std::span<const int> host_of_rank, CheckMode check,
                       std::optional<std::uint64_t> most_repeats);

/// Ranks that make the same steps.
struct RankKind {
  int first_rank = 0;
  std::vector<std::size_t> steps;
  /// By layout: a number that is equal for the kinds which share a group.
  std::map<std::size_t, std::size_t> group_class;
};

std::vector<RankKind> rank_kinds(const Workload& workload);

}  // namespace collbench
