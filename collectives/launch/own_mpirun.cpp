#include "collectives/launch/own_mpirun.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "collectives/control/watch_clock.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/files.hpp"
#include "collectives/inventory/resources.hpp"
#include "collectives/launch/children.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

namespace {

constexpr const char* kParentVariable = "COLLBENCH_PARENT";
constexpr const char* kHideDeathVariable = "COLLBENCH_HIDE_DEATH";

std::vector<std::string> mpirun_command(int count, const MpiServices& mpi) {
  std::vector<std::string> command{mpi.launcher, "-n", std::to_string(count)};
  if (mpi.is_open_mpi()) {
    append(command, {"--allow-run-as-root", "--oversubscribe", "--host",
                     fmt::format("localhost:{}", count)});
    if (static_cast<std::size_t>(count) > own_resources().cpus.size()) {
      append(command, {"--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"});
    }
  } else {
    append(command, {"-launcher", "fork", "-hosts", "localhost"});
  }
  append(command, own_command());
  return command;
}

/// Once the ranks run, they watch each other. This watches mpirun before and after that.
class MpirunWatch {
 public:
  MpirunWatch(const OwnRanks& own, RankSockets& ranks) : own_(own), ranks_(ranks) {}

  bool should_have_ended() {
    ranks_.serve();
    const Seconds waited = clock_.advance();
    // Hydra leaves the other ranks waiting for one that ends before MPI_Init.
    if (ranks_.first_exit_code()) return true;
    if (ranks_.started_ranks() > 0) return false;
    if (waited > own_.timeouts.start) return true;
    if (waited > next_notice_) {
      next_notice_ += own_.timeouts.notice_interval();
      own_.tell(fmt::format("waiting for mpirun to start the ranks ({:.0f} s of at most {})",
                            waited.count(), format_duration(own_.timeouts.start)));
    }
    return false;
  }

 private:
  const OwnRanks& own_;
  RankSockets& ranks_;
  WatchClock clock_;
  Seconds next_notice_ = own_.timeouts.notice_interval();
};

}  // namespace

int start_through_mpirun(const OwnRanks& own, const MpiServices& mpi) {
  RankSockets ranks;
  std::vector<std::string> variables{own.variable,
                                     fmt::format("{}={}", kParentVariable, ranks.name()),
                                     "OMPI_MCA_orte_execute_quiet=1"};
  if (!mpi.is_open_mpi()) variables.push_back(fmt::format("{}=1", kHideDeathVariable));

  Children mpirun;
  mpirun.start(mpirun_command(own.count, mpi), variables);
  MpirunWatch watch(own, ranks);
  const Children::Exit exit = mpirun.wait(
      [&](int signal) {
        const std::vector<pid_t> pids = ranks.live_ranks();
        const bool ends = signal == SIGINT || signal == SIGTERM;
        // At first the ranks alone are asked to end, as mpirun would kill them before they report.
        if (!ends || mpirun.stop_signal() != 0 || pids.empty()) mpirun.signal_all(signal);
        for (const pid_t pid : pids) kill(pid, signal);
      },
      [&] { return watch.should_have_ended(); })[0];
  ranks.serve();

  const std::string how = exit.forced ? "it did not respond"
                          : exit.code ? fmt::format("exit code {}", *exit.code)
                                      : strsignal(exit.signal);
  // The codes of the ranks that did start say only that mpirun ended them.
  if (mpirun.stop_signal() == 0 && std::cmp_less(ranks.started_ranks(), own.count)) {
    throw EnvironmentError(
        "{} could not start the ranks ({}). Check that it can run `hostname`, or use --backend "
        "gloo.",
        mpi.launcher, how);
  }
  const std::map<int, int>& codes = ranks.exit_codes();
  const int code = job_exit_code(codes);
  if (mpirun.stop_signal() != 0) {
    return codes.empty() ? exit_code_for_signal(mpirun.stop_signal()) : code;
  }
  const int first_code = ranks.first_exit_code().value_or(0);
  const int reported = codes.contains(0) ? codes.at(0) : code;
  if (codes.empty() || (reported == exit_code_for_signal(SIGTERM) && reported != first_code)) {
    throw_failed_start(first_code);
  }
  return code;
}

bool is_own_mpirun_rank() { return environment_variable(kParentVariable).has_value(); }

void hide_death_from_hydra() {
  if (!environment_variable(kHideDeathVariable)) return;
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t rank = fork();
  if (rank <= 0) return;  // if the fork failed, a death only gets a less exact report
  // Hydra sends SIGTERM to the rank too, and would kill every rank if this process died first.
  std::signal(SIGTERM, SIG_IGN);
  int status = 0;
  waitpid(rank, &status, 0);
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  std::this_thread::sleep_for(timings::kHideDeath);
  _exit(exit_code_for_signal(WTERMSIG(status)));
}

OwnMpirunRank::OwnMpirunRank(int rank) : rank_(rank) {
  const std::optional<std::string> name = environment_variable(kParentVariable);
  if (!name) return;
  std::signal(SIGTTOU, SIG_IGN);  // the ranks are in the terminal's background
  parent_.emplace(*name);
}

int OwnMpirunRank::hand_over(int exit_code) const {
  if (!parent_) return exit_code;
  parent_->send_exit_code(rank_, exit_code);
  return 0;
}

}  // namespace collbench
