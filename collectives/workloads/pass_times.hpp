#pragma once

#include <cstddef>
#include <span>

#include "collectives/workloads/workload.hpp"

namespace collbench {

/// When a step, or the delay before it, ran on one rank, counted from the start of a pass.
struct StepSpan {
  std::size_t step = 0;
  bool communicates = true;
  double start_us = 0;
  double end_us = 0;
};

struct PassTimes {
  double total_us = 0;
  double communication_us = 0;  // for which some call was running
};

/// Takes a rank's spans in the order of their steps. If the workload is a sample, these are the
/// times that it would take if each step were as many times as long as its weight says.
PassTimes pass_times(const Workload& workload, std::span<const StepSpan> spans);

}  // namespace collbench
