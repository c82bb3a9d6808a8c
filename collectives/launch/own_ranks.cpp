#include "collectives/launch/own_ranks.hpp"

#include <unistd.h>

#include <csignal>
#include <cstring>

#include "collectives/control/hub_address.hpp"
#include "collectives/core/text.hpp"
#include "collectives/launch/children.hpp"
#include "collectives/launch/own_mpirun.hpp"
#include "collectives/results/report.hpp"

namespace collbench {
namespace {

constexpr int kDefaultCpuRanks = 2;

int start_directly(const OwnRanks& own, const Launch& launch) {
  const int count = own.count;
  const std::string job_id = launch.launcher == Launcher::none ? random_token() : launch.job_id;
  Children ranks;
  for (int index = 0; index < count; ++index) {
    std::vector<std::string> variables =
        spawned_rank_variables(index, count, job_id, own.placement);
    variables.push_back(own.variable);
    ranks.start(own_command(), variables);
  }
  const std::vector<Children::Exit> exits =
      ranks.wait([&](int signal) { ranks.signal_all(signal); }, [] { return false; });
  const int stop_signal = ranks.stop_signal();
  const auto was_ended_by_parent = [&](const Children::Exit& exit) {
    return stop_signal == 0 && exit.forced && exit.code == exit_code_for_signal(SIGTERM);
  };

  std::map<int, int> codes;
  bool has_lost_rank = false;
  for (std::size_t index = 0; index < exits.size(); ++index) {
    const Children::Exit& exit = exits[index];
    if (was_ended_by_parent(exit)) continue;
    if (exit.code || exit.signal == stop_signal) {
      codes[static_cast<int>(index)] = exit.code.value_or(exit_code_for_signal(stop_signal));
      continue;
    }
    if (!exit.forced) {
      own.tell(fmt::format("rank {} was killed by signal {} ({}).",
                           std::size_t(own.placement ? own.placement->first_rank : 0) + index,
                           exit.signal, strsignal(exit.signal)));
    }
    has_lost_rank = true;
  }
  int code = job_exit_code(codes);
  if (code == 0 && has_lost_rank) code = static_cast<int>(ExitCode::hang);
  if (was_ended_by_parent(exits[0])) throw_failed_start(code);
  return code;
}

}  // namespace

void throw_failed_start(int first_exit_code) {
  if (first_exit_code == static_cast<int>(ExitCode::environment)) {
    throw EnvironmentError(
        "a rank could not start, so the other ranks were stopped. See its message above.");
  }
  throw CommunicationError(
      "a rank exited without reporting an error, so the other ranks were stopped. Check the output "
      "above and the kernel log.");
}

int job_exit_code(const std::map<int, int>& code_of_rank) {
  int worst = 0;
  for (const auto& [rank, code] : code_of_rank) {
    if (rank == 0 && code != 0 && code < exit_code_for_signal(0)) return code;
    worst = worse_exit_code(worst, code);
  }
  return worst;
}

bool is_own_rank(const Launch& launch) { return launch.spawned || is_own_mpirun_rank(); }

int ranks_to_start(const RankCounts& counts, const Launch& launch, int gpus) {
  if (is_own_rank(launch)) return 1;
  if (launch.launcher == Launcher::none) {
    const int count = counts.ranks.value_or(counts.ranks_per_host.value_or(RankCounts::kOnePerGpu));
    return count != RankCounts::kOnePerGpu ? count : gpus > 0 ? gpus : kDefaultCpuRanks;
  }
  if (counts.ranks && counts.ranks != launch.world_size) {
    throw UsageError(
        "--ranks {} cannot be used with a launcher, and {} started {}. Remove --ranks, or use "
        "--ranks-per-host.",
        *counts.ranks, name_in(kLaunchers, launch.launcher),
        counted(static_cast<std::size_t>(launch.world_size), "rank"));
  }
  const int count = counts.ranks_per_host.value_or(1);
  return count != RankCounts::kOnePerGpu ? count : std::max(gpus, 1);
}

int start_own_ranks(const OwnRanks& ranks, const Launch& launch) {
  return ranks.mpi ? start_through_mpirun(ranks, *ranks.mpi) : start_directly(ranks, launch);
}

}  // namespace collbench
