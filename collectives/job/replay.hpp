#pragma once

#include "collectives/job/job.hpp"
#include "collectives/workloads/replay/replay_plan.hpp"

namespace collbench {

/// Measures the step as a whole, and then each kind of call in it alone. The report gets a result
/// for each of those, and `workload`.
void replay_step(Job& job, const Script& script, const ReplayPlan& plan, const Method& method);

/// Tells each finding about one lost rank which groups that rank was in.
void name_groups_of_lost_ranks(Report& report);

}  // namespace collbench
