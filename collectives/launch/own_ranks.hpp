#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "collectives/backends/registry/registry.hpp"
#include "collectives/control/timings.hpp"
#include "collectives/launch/launcher.hpp"

namespace collbench {

/// How many ranks the user asked for.
struct RankCounts {
  static constexpr int kOnePerGpu = 0;

  std::optional<int> ranks;
  std::optional<int> ranks_per_host;
};

/// Whether `start_own_ranks` started this process.
bool is_own_rank(const Launch& launch);

/// How many ranks this process has to start in its own place; 1 when it is a rank itself.
/// Throws UsageError.
int ranks_to_start(const RankCounts& counts, const Launch& launch, int gpus);

struct OwnRanks {
  int count = 1;
  std::optional<MpiServices> mpi;  // whose launcher starts them; empty to start them directly
  std::string variable;            // NAME=VALUE, for each of them
  Timeouts timeouts;
  /// To standard error.
  std::function<void(std::string_view)> tell;
  std::optional<Placement> placement;  // empty when this is the only parent
};

/// The code of rank 0's report if that shows a failure, or else the worst. The codes differ when a
/// rank has waited for one that failed before it could join.
int job_exit_code(const std::map<int, int>& code_of_rank);

/// For a rank that ended before the others knew of it. They can report only the SIGTERM that
/// followed, so the parent has to report the cause.
[[noreturn]] void throw_failed_start(int first_exit_code);

/// Runs this same command as the ranks, and returns their exit code.
int start_own_ranks(const OwnRanks& ranks, const Launch& launch);

}  // namespace collbench
