#pragma once

#include <cstddef>
#include <vector>

namespace collbench {

/// When a step, or the delay before it, ran on one rank, counted from the start of a pass.
struct StepSpan {
  std::size_t step = 0;
  bool communicates = true;
  double start_us = 0;
  double end_us = 0;
  double weight = 1;
};

/// Of one pass over a workload's steps. Each span counts as often as its weight says.
struct PassTimes {
  double total_us = 0;
  double communication_us = 0;  // for which some call was running
};

PassTimes pass_times(std::vector<StepSpan> spans);

}  // namespace collbench
