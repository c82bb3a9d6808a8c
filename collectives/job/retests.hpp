#pragma once

#include <optional>

#include "collectives/analysis/history/baselines.hpp"
#include "collectives/job/job.hpp"

namespace collbench {

/// After the plan has run, measures the cases that look slower than their baselines again, until
/// they no longer do or the time for that is up. All ranks call it; only rank 0 has baselines.
void retest_suspects(Job& job, const Plan& plan, const std::optional<Baselines>& baselines);

}  // namespace collbench
