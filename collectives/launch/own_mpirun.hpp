#pragma once

#include <optional>
#include <string>

#include "collectives/launch/own_ranks.hpp"
#include "collectives/launch/parent_socket.hpp"

namespace collbench {

/// Starts the ranks through MPI's launcher, and returns their exit code.
int start_through_mpirun(const OwnRanks& own, const MpiServices& mpi);

/// Whether `start_through_mpirun` started this process.
bool is_own_mpirun_rank();

/// In a process that `start_through_mpirun` had Hydra start, this forks and returns in the child.
/// The parent hides the child's death for `timings::kHideDeath`. Call it before any thread starts.
void hide_death_from_hydra();

/// A rank's side of `start_through_mpirun`. mpirun would hide the rank's exit code, its terminal,
/// Ctrl-C and any failure to print, so the rank takes over the parent's standard output and
/// standard error. Under any other launcher this does nothing.
class OwnMpirunRank {
 public:
  explicit OwnMpirunRank(int rank);

  /// Tells the parent the job's exit code. Returns the one for this process to give mpirun.
  int hand_over(int exit_code) const;

 private:
  int rank_;
  std::optional<ParentSocket> parent_;
};

}  // namespace collbench
