#include "collectives/workloads/pass_times.hpp"

#include <algorithm>

namespace collbench {

PassTimes pass_times(std::vector<StepSpan> spans) {
  std::ranges::stable_sort(spans, {}, &StepSpan::start_us);
  PassTimes times;
  double reached_us = 0;
  double communicated_until_us = 0;
  // A span adds only what reaches beyond the earlier ones.
  for (const StepSpan& span : spans) {
    times.total_us += span.weight * std::max(0.0, span.end_us - reached_us);
    reached_us = std::max(reached_us, span.end_us);
    if (!span.communicates) continue;
    const double from_us = std::max(communicated_until_us, span.start_us);
    times.communication_us += span.weight * std::max(0.0, span.end_us - from_us);
    communicated_until_us = std::max(communicated_until_us, span.end_us);
  }
  return times;
}

}  // namespace collbench
