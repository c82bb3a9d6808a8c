#pragma once

#include <memory>

#include "collectives/backends/backend.hpp"

namespace collbench {

/// Non-blocking messages on MPI_COMM_WORLD. One that misses its deadline cannot be withdrawn, so
/// it sets `abandoned`, and MPI_Finalize must then be left out on every rank.
std::unique_ptr<Link> make_mpi_link(int peer, int tag, bool& abandoned);

}  // namespace collbench
