#include "collectives/workloads/collective.hpp"

#include <algorithm>

#include "collectives/workloads/workspace.hpp"

namespace collbench {

std::uint64_t BufferPlan::output_count() const {
  std::uint64_t count = unchecked_output;
  for (const Segment& segment : output) count += segment.count;
  return count;
}

Footprint footprint(const Case& the_case, int ranks, CheckMode check) {
  const std::uint64_t size = size_of(the_case.type);
  Footprint most;
  // Only the root, or under a skew the last rank, can need more than the others.
  for (const int rank : {the_case.root, ranks - 1}) {
    const BufferPlan buffer_plan = the_case.collective->buffer_plan(the_case, {rank, ranks});
    const std::uint64_t total = Workspace::elements(buffer_plan, the_case.in_place, check);
    most.total_bytes = std::max(most.total_bytes, (total + buffer_plan.scratch) * size);
    most.largest_buffer_bytes = std::max(
        {most.largest_buffer_bytes, buffer_plan.input * size, buffer_plan.output_count() * size});
  }
  return most;
}

}  // namespace collbench
