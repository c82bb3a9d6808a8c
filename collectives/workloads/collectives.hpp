#pragma once

// The rows of the table of collectives, one per file.

#include "collectives/workloads/collective.hpp"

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

// Steps of a workload that are not offered as cases of their own.
Collective send_step();
Collective receive_step();
Collective send_recv_pairs_step();
Collective copy_step();
Collective compute_step();

Collective grad_sync_collective();
Collective param_sync_collective();
Collective buffer_sync_collective();
Collective metric_sync_collective();

}  // namespace collbench
