#include "collectives/workloads/shapes.hpp"

#include <algorithm>

namespace collbench {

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

std::vector<Segment> from_every_rank(const GroupMember& member, std::uint64_t first,
                                     std::uint64_t count) {
  std::vector<Segment> segments;
  segments.reserve(member.ranks());
  for (int rank = 0; rank < member.size; ++rank) segments.push_back({rank, first, count});
  return segments;
}

}  // namespace collbench
