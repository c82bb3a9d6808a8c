#include "collectives/workloads/pass_times.hpp"

#include <algorithm>
#include <map>

namespace collbench {
namespace {

double total_us(const Workload& workload, std::span<const StepSpan> spans) {
  struct QueueEnd {
    double real_us = 0;
    double scaled_us = 0;
  };
  std::map<std::size_t, QueueEnd> queues;
  double latest_us = 0;
  for (const StepSpan& span : spans) {
    const Step& step = workload.steps[span.step];
    QueueEnd& own = queues[workload.case_of(step).queue];
    for (const std::size_t other : step.waits_for) {
      own = {std::max(own.real_us, queues[other].real_us),
             std::max(own.scaled_us, queues[other].scaled_us)};
    }
    own = {span.end_us, own.scaled_us + step.weight * (span.end_us - own.real_us)};
    latest_us = std::max(latest_us, own.scaled_us);
  }
  return latest_us;
}

/// The time in which no call runs.
double idle_us(const Workload& workload, std::span<const StepSpan> spans) {
  std::vector<StepSpan> by_start(spans.begin(), spans.end());
  std::ranges::stable_sort(by_start, {}, &StepSpan::start_us);
  double idle_us = 0;
  double busy_until_us = 0;
  for (const StepSpan& span : by_start) {
    if (!span.communicates) continue;
    idle_us += workload.steps[span.step].weight * std::max(0.0, span.start_us - busy_until_us);
    busy_until_us = std::max(busy_until_us, span.end_us);
  }
  const StepSpan& last = *std::ranges::max_element(spans, {}, &StepSpan::end_us);
  return idle_us + workload.steps[last.step].weight * (last.end_us - busy_until_us);
}

}  // namespace

PassTimes pass_times(const Workload& workload, std::span<const StepSpan> spans) {
  if (spans.empty()) return {};
  const double total = total_us(workload, spans);
  return {total, std::max(0.0, total - idle_us(workload, spans))};
}

}  // namespace collbench
