#pragma once

#include <optional>

#include "tool/job/backend_choice.hpp"

namespace collbench {

/// Whether `start_own_ranks` started this process.
bool is_own_rank(const Launch& launch);

/// How many ranks this process has to start in its own place; 1 when it is a rank itself.
/// Throws UsageError.
int ranks_to_start(const JobSettings& settings, const Launch& launch, const BackendChoice& backend);

/// Runs this same command as that many ranks, and returns their exit code.
int start_own_ranks(int count, const Launch& launch, const BackendChoice& backend);

/// A rank's side of having been started through mpirun by `start_own_ranks`, which would otherwise
/// hide its exit code, its terminal and Ctrl-C. Under any other launcher it does nothing.
class OwnMpirunRank {
 public:
  explicit OwnMpirunRank(int rank);

  /// Leaves the job's exit code for the parent. Returns the one for this process to give mpirun.
  int hand_over(int exit_code) const;

 private:
  std::optional<std::string> notes_;
};

}  // namespace collbench
