#pragma once

// What the collectives' sizes, buffer plans and bus factors are built from.

#include "collectives/workloads/collective.hpp"

namespace collbench {

/// For a buffer that is passed whole: at least one element.
Extent whole_extent(const Case& the_case, int ranks);
/// For a buffer of one block per rank: at least one element in each.
Extent block_extent(const Case& the_case, int ranks);

/// The elements from `first` on, of every rank in turn.
std::vector<Segment> from_every_rank(const GroupMember& member, std::uint64_t first,
                                     std::uint64_t count);

inline double bus_once(int) { return 1; }
inline double bus_all_but_own(int ranks) { return (ranks - 1.0) / ranks; }
inline double bus_all_but_own_twice(int ranks) { return 2 * bus_all_but_own(ranks); }

}  // namespace collbench
