#pragma once

#include <string>

#include "collectives/results/comparison.hpp"
#include "collectives/results/finding.hpp"

namespace collbench {

/// Whether the finding is a step or a drift that `report` found across several runs.
inline bool is_trend(const Finding& finding) {
  const std::optional<Reason> reason = reason_of(finding);
  return reason == Reason::step_slower || reason == Reason::step_faster ||
         reason == Reason::drift_slower || reason == Reason::drift_faster;
}

/// "library nccl from 2.27.3 to 2.28.9".
inline std::string describe_change(const EnvironmentChange& change) {
  return change.what + " from " + change.before.value_or("unset") + " to " +
         change.after.value_or("unset");
}

}  // namespace collbench
