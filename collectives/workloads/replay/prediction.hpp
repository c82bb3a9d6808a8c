#pragma once

#include <span>

#include "collectives/workloads/replay/summary.hpp"

namespace collbench {

struct Prediction {
  std::vector<CallTimes> cases;
  PassTimes step;
  std::vector<StepSpan> spans;  // of the first rank
  std::string assumption;
};

/// Estimates each call from the sweeps of earlier runs, and then the step from the calls. Throws
/// UsageError if the reports have no timed case.
Prediction predict(const ReplayPlan& plan, std::span<const Report> reports);

}  // namespace collbench
