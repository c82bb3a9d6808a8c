#pragma once

#include <memory>

#include "collectives/backends/communicator.hpp"
#include "collectives/backends/nccl/runtime.hpp"

namespace collbench::nccl {

struct Membership {
  ncclUniqueId id;
  int size;
  int rank;
};

/// Waits for the other members. The runtime ends the communicator, in `finish` or `abort`.
/// `barrier_byte` is one byte of device memory that outlives it. `for_barriers`, if not null,
/// is a communicator of the same ranks that runs its barriers.
std::unique_ptr<Communicator> make_communicator(Runtime& runtime, const Membership& membership,
                                                std::byte* barrier_byte,
                                                Communicator* for_barriers);

}  // namespace collbench::nccl
