#pragma once

#include "collectives/job/job.hpp"

namespace collbench {

/// Measures the plan's cases and adds their rows to the report: once, or in several passes.
void measure_plan(Job& job, const Plan& plan, const Repetition& repetition);

}  // namespace collbench
