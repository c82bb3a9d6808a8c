#include "collectives/operations/collectives.hpp"

#include <algorithm>

#include "collectives/operations/workspace.hpp"

namespace collbench {

std::span<const Collective> all_collectives() {
  static const std::array kCollectives{
      all_reduce_collective(),
      broadcast_collective(),
      all_gather_collective(),
      all_gather_varlen_collective(),
      all_gather_object_collective(),
      barrier_collective(),
      reduce_collective(),
      reduce_scatter_collective(),
      gather_collective(),
      scatter_collective(),
      all_to_all_collective(),
      all_to_all_varlen_collective(),
      send_recv_collective(),
      grad_sync_collective(),
      param_sync_collective(),
      buffer_sync_collective(),
      metric_sync_collective(),
  };
  return kCollectives;
}

std::uint64_t Blueprint::output_count() const {
  std::uint64_t count = unchecked_output;
  for (const Segment& segment : output) count += segment.count;
  return count;
}

Footprint footprint(const Case& the_case, int ranks, CheckMode check) {
  const std::uint64_t size = size_of(the_case.type);
  Footprint most;
  // Only the root, or under a skew the last rank, can need more than the others.
  for (const int rank : {the_case.root, ranks - 1}) {
    const Blueprint blueprint = the_case.collective->blueprint(the_case, {rank, ranks});
    const std::uint64_t total = Workspace::elements(blueprint, the_case.in_place, check);
    most.total_bytes = std::max(most.total_bytes, (total + blueprint.scratch) * size);
    most.largest_buffer_bytes = std::max(
        {most.largest_buffer_bytes, blueprint.input * size, blueprint.output_count() * size});
  }
  return most;
}

Extent whole_extent(const Case& the_case, int) {
  const std::uint64_t count = std::max<std::uint64_t>(the_case.elements(), 1);
  return {count * size_of(the_case.type), count};
}

Extent block_extent(const Case& the_case, int ranks) {
  const auto blocks = static_cast<std::uint64_t>(ranks);
  const std::uint64_t aligned = 16 / size_of(the_case.type);
  std::uint64_t count = std::max<std::uint64_t>(the_case.elements() / blocks, 1);
  if (the_case.align_blocks && count > aligned) count -= count % aligned;
  return {count * blocks * size_of(the_case.type), count};
}

std::vector<Segment> from_every_rank(const Seat& seat, std::uint64_t first, std::uint64_t count) {
  std::vector<Segment> segments;
  segments.reserve(seat.ranks());
  for (int rank = 0; rank < seat.size; ++rank) segments.push_back({rank, first, count});
  return segments;
}

}  // namespace collbench
