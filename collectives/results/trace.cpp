#include "collectives/results/trace.hpp"

#include <algorithm>

namespace collbench {

std::vector<TimeSpan> merged(std::vector<TimeSpan> spans) {
  std::ranges::sort(spans, {}, &TimeSpan::begin_ns);
  std::vector<TimeSpan> joined;
  for (const TimeSpan& span : spans) {
    if (joined.empty() || span.begin_ns > joined.back().end_ns) joined.push_back(span);
    joined.back().end_ns = std::max(joined.back().end_ns, span.end_ns);
  }
  return joined;
}

}  // namespace collbench
