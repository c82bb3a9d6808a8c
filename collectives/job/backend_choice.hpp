#pragma once

#include <string>

#include "collectives/job/job_settings.hpp"
#include "collectives/launch/launcher.hpp"

namespace collbench {

struct BackendChoice {
  const BackendEntry* entry = nullptr;
  std::string reason;
  Availability availability;  // with a `problem` when it cannot run here

  const Capabilities& capabilities() const { return entry->capabilities; }
  /// The variable that hands this choice to the ranks that this process starts.
  std::string as_variable() const;
};

BackendChoice choose_backend(const JobSettings& settings, const Launch& launch);

/// Whether MPI_Init would make one world of the ranks that the launcher started.
bool mpi_spans_ranks(const Launch& launch);

/// Why the MPI backend cannot run under this launcher, and what to do.
std::string describe_wrong_launcher(const Launch& launch);

}  // namespace collbench
