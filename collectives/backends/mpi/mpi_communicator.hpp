#pragma once

#include <memory>

#include "collectives/backends/communicator.hpp"
#include "collectives/backends/mpi/mpi_calls.hpp"

namespace collbench {

/// MPI's blocking calls on the main queue, as other benchmarks make them, and its non-blocking
/// ones on any other. Counts must fit an int.
std::unique_ptr<Communicator> make_mpi_communicator(MPI_Comm comm, const MpiNames& names, int rank,
                                                    int size);

}  // namespace collbench
