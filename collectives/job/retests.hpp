#pragma once

#include <optional>

#include "collectives/analysis/history/baselines.hpp"
#include "collectives/job/job.hpp"

namespace collbench {

/// Longer than most passing slowdowns, such as those from other load on the host.
inline constexpr Seconds kDefaultRetestTime{15};

/// After the plan has run, measures the cases that look slower than their baselines again, until
/// they no longer do: in two rounds, and in further ones that start within the time. All ranks call
/// it; only rank 0 has baselines.
void retest_suspects(Job& job, const Plan& plan, const std::optional<Baselines>& baselines,
                     Seconds time);

}  // namespace collbench
