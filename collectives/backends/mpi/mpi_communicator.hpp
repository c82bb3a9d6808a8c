#pragma once

#include <memory>

#include "collectives/backends/communicator.hpp"
#include "collectives/backends/mpi/mpi_calls.hpp"

namespace collbench {

/// MPI's ordinary blocking calls on `comm`. Counts must fit an int.
std::unique_ptr<Communicator> make_mpi_communicator(MPI_Comm comm, const MpiNames& names,
                                                    Device& device, int rank, int size);

}  // namespace collbench
