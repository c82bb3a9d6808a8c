#include "collectives/measure/timeline.hpp"

#include <algorithm>
#include <cmath>

namespace collbench {
namespace {

constexpr std::size_t kMostPoints = 256;

TimelinePoint joined(const TimelinePoint& first, const TimelinePoint& second) {
  const std::uint64_t cases = first.cases + second.cases;
  const double weight = double(second.cases) / double(cases);
  return {second.elapsed_s, cases, first.speed * std::pow(second.speed / first.speed, weight),
          std::min(first.lowest_speed, second.lowest_speed),
          first.wrong_cases + second.wrong_cases};
}

}  // namespace

void add_to_timeline(std::vector<TimelinePoint>& timeline, Seconds elapsed, double speed,
                     bool is_wrong) {
  const TimelinePoint point{elapsed.count(), 1, speed, speed, is_wrong ? 1U : 0U};
  if (!timeline.empty() && timeline.back().cases < timeline.front().cases) {
    timeline.back() = joined(timeline.back(), point);
    return;
  }
  if (timeline.size() == kMostPoints) {
    for (std::size_t i = 0; i < kMostPoints / 2; ++i) {
      timeline[i] = joined(timeline[2 * i], timeline[2 * i + 1]);
    }
    timeline.resize(kMostPoints / 2);
  }
  timeline.push_back(point);
}

}  // namespace collbench
