#pragma once

#include <memory>
#include <string>

#include "collectives/backends/backend.hpp"

namespace collbench {

/// Gives the versions "mpi" ("Open MPI v4.1.4") without starting MPI.
Availability probe_mpi(const BackendOptions& options);

/// Starts MPI, unless `share_through_mpi` has. Throws LauncherMismatch when MPI's world is not the
/// launcher's.
std::unique_ptr<Backend> open_mpi(Device& device, const BackendOptions& options, Store& store);

/// Starts MPI in the same way, and gives every rank the text of rank 0.
std::string share_through_mpi(const BackendOptions& options, const std::string& text);

/// Ends MPI if it was started and has not been ended.
void finish_mpi();

/// The launcher that belongs to the MPI in this build.
std::string mpi_launcher_path();

}  // namespace collbench
