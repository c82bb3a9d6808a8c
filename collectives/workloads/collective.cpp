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
    const std::uint64_t total = Workspace::elements(the_case, {rank, ranks}, check);
    most.total_bytes =
        std::max(most.total_bytes, (total + buffer_plan.scratch + buffer_plan.host_scratch) * size);
    most.largest_buffer_bytes = std::max(
        {most.largest_buffer_bytes, buffer_plan.input * size, buffer_plan.output_count() * size});
  }
  return most;
}

std::uint64_t arena_bytes(const Case& the_case, const GroupMember& member, CheckMode check) {
  // all_gather_varlen has the most buffers, and exchanges six numbers for each rank.
  constexpr std::uint64_t kMostBuffers = 9;
  constexpr std::uint64_t kMetadataBytesPerRank = 6 * sizeof(std::int64_t);
  const BufferPlan plan = the_case.collective->buffer_plan(the_case, member);
  const std::uint64_t elements =
      Workspace::elements(the_case, member, check) + plan.scratch + 3 * the_case.misalign;
  return elements * size_of(the_case.type) + kMetadataBytesPerRank * member.ranks() +
         kMostBuffers * (2 * GuardedBuffer::kGuardBytes + 2 * Arena::kAlignmentBytes);
}

}  // namespace collbench
