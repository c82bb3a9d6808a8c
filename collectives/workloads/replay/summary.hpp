#pragma once

#include <optional>
#include <span>

#include "collectives/workloads/pass_times.hpp"
#include "collectives/workloads/replay/replay_plan.hpp"

namespace collbench {

/// What was measured or predicted of one case.
struct CallTimes {
  std::optional<double> in_step_us;
  const Result* alone = nullptr;
  std::optional<std::string> extrapolation;
};

/// `times` has an entry for each case, or none. `roster` names the hosts, if it is not empty.
WorkloadSummary summarise_workload(const Script& script, const ReplayPlan& plan, int world_size,
                                   CheckMode check, std::span<const CallTimes> times = {},
                                   const std::vector<RankInfo>& roster = {});

/// Calls that are too short to be seen are joined.
std::vector<WorkloadSpan> timeline_of(const Workload& workload, std::span<const StepSpan> spans);

}  // namespace collbench
