#pragma once

#include <memory>

#include "collectives/backends/mpi/control_variables.hpp"
#include "collectives/backends/tuner.hpp"

namespace collbench {

/// Before MPI starts. Open MPI forces no algorithm without this.
void prepare_open_mpi_tuner();

// Each is null for the other library. They throw EnvironmentError.
std::unique_ptr<Tuner> make_open_mpi_tuner(ControlVariables& variables);
std::unique_ptr<Tuner> make_mpich_tuner(ControlVariables& variables);

}  // namespace collbench
