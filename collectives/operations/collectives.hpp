#pragma once

// The rows of the table of collectives, one per file, and what they are built from.

#include "collectives/operations/collective.hpp"

namespace collbench {

Collective all_reduce_collective();
Collective broadcast_collective();
Collective all_gather_collective();
Collective all_gather_varlen_collective();
Collective all_gather_object_collective();
Collective barrier_collective();
Collective reduce_collective();
Collective reduce_scatter_collective();
Collective gather_collective();
Collective scatter_collective();
Collective all_to_all_collective();
Collective all_to_all_varlen_collective();
Collective send_recv_collective();
Collective grad_sync_collective();
Collective param_sync_collective();
Collective buffer_sync_collective();
Collective metric_sync_collective();

/// For a buffer that is passed whole: at least one element.
Extent whole_extent(const Case& the_case, int ranks);
/// For a buffer of one block per rank: at least one element in each.
Extent block_extent(const Case& the_case, int ranks);

/// The elements from `first` on, of every rank in turn.
std::vector<Segment> from_every_rank(const Seat& seat, std::uint64_t first, std::uint64_t count);

inline double bus_once(int) { return 1; }
inline double bus_all_but_own(int ranks) { return (ranks - 1.0) / ranks; }
inline double bus_all_but_own_twice(int ranks) { return 2 * bus_all_but_own(ranks); }

}  // namespace collbench
