#pragma once

#include <memory>

#include "collectives/backends/backend.hpp"
#include "collectives/backends/nccl/runtime.hpp"

namespace collbench::nccl {

/// A communicator of two ranks, of which this one is `rank`, on a stream of its own. It is
/// non-blocking, so that any step of it can be given up. `peer` is the other's world rank.
std::unique_ptr<Link> make_link(std::shared_ptr<Runtime> runtime, const ncclUniqueId& id, int rank,
                                int peer, Deadline deadline);

}  // namespace collbench::nccl
