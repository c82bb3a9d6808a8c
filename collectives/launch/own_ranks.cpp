#include "collectives/launch/own_ranks.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <sys/wait.h>
#include <bit>
#include <csignal>
#include <cstring>
#include <fstream>
#include <numeric>
#include <thread>

#include "collectives/control/hub_address.hpp"
#include "collectives/control/timings.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/inventory/resources.hpp"
#include "collectives/launch/children.hpp"
#include "collectives/launch/relay.hpp"
#include "collectives/results/report.hpp"

namespace collbench {
namespace {

constexpr int kDefaultCpuRanks = 2;
constexpr const char* kNotesVariable = "COLLBENCH_NOTES";
constexpr const char* kHideDeathVariable = "COLLBENCH_HIDE_DEATH";
constexpr std::array<std::pair<int, const char*>, 2> kTerminalVariables{
    {{STDOUT_FILENO, "COLLBENCH_STDOUT_TERMINAL"}, {STDERR_FILENO, "COLLBENCH_STDERR_TERMINAL"}}};

/// This program and its arguments. The path that it was called by is kept, as its name can matter.
std::vector<std::string> own_command() {
  std::vector<std::string> words;
  std::ifstream stream("/proc/self/cmdline");
  for (std::string word; std::getline(stream, word, '\0');) words.push_back(word);
  words.at(0) = std::bit_cast<const char*>(getauxval(AT_EXECFN));
  words[0] = std::filesystem::absolute(words[0]);
  return words;
}

/// A file in which ranks under mpirun write lines of "pid N" and "exit N".
class Notes {
 public:
  Notes() : path_(temporary_folder() / fmt::format("collbench-{}.notes", random_token())) {
    replace_file(path_, "");
  }
  ~Notes() { unlink(path_.c_str()); }

  std::string as_variable() const { return fmt::format("{}={}", kNotesVariable, path_.string()); }

  std::vector<int> numbers(std::string_view kind) const {
    std::vector<int> found;
    std::ifstream stream(path_);
    std::string word;
    for (int number = 0; stream >> word >> number;) {
      if (word == kind) found.push_back(number);
    }
    return found;
  }

 private:
  std::filesystem::path path_;
};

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

int start_through_mpirun(const OwnRanks& own, const MpiServices& mpi) {
  const Notes notes;
  std::vector<std::string> variables{own.variable, notes.as_variable(),
                                     "OMPI_MCA_orte_execute_quiet=1"};
  if (!mpi.is_open_mpi()) variables.push_back(fmt::format("{}=1", kHideDeathVariable));
  for (const auto& [descriptor, name] : kTerminalVariables) {
    if (const char* terminal = ttyname(descriptor)) {
      variables.push_back(fmt::format("{}={}", name, terminal));
    }
  }
  Children mpirun;
  std::optional<Relay> relay;  // after `Children`, so that its thread has the signals blocked
  if (Relay::is_needed()) relay.emplace(own.print, own.tell);
  mpirun.start(mpirun_command(own.count, mpi), variables, relay ? relay->inlet() : STDOUT_FILENO);
  const Children::Exit exit = mpirun.wait(
      [&](int signal) {
        const std::vector<int> ranks = notes.numbers("pid");
        const bool ends = signal == SIGINT || signal == SIGTERM;
        // At first the ranks alone are asked to end, as mpirun would kill them before they report.
        if (!ends || mpirun.stop_signal() != 0 || ranks.empty()) mpirun.signal_all(signal);
        for (const int pid : ranks) kill(pid, signal);
      },
      [&] { return !notes.numbers("exit").empty(); })[0];

  if (const std::vector<int> codes = notes.numbers("exit"); !codes.empty()) {
    return std::accumulate(codes.begin(), codes.end(), relay ? relay->finish() : 0,
                           worse_exit_code);
  }
  if (mpirun.stop_signal() != 0) return exit_code_for_signal(mpirun.stop_signal());
  const std::string how =
      exit.code ? fmt::format("exit code {}", *exit.code) : strsignal(exit.signal);
  if (notes.numbers("pid").empty()) {
    throw EnvironmentError(
        "{} could not start the ranks ({}). Try it on `hostname`, or give --backend gloo.",
        mpi.launcher, how);
  }
  throw CommunicationError(
      "the ranks died before any could say why; {} ended with {}. Look at its "
      "output above, and in the kernel log.",
      mpi.launcher, how);
}

int start_directly(const OwnRanks& own, const Launch& launch) {
  const int count = own.count;
  const std::string job_id = launch.launcher == Launcher::none ? random_token() : launch.job_id;
  Children ranks;
  for (int index = 0; index < count; ++index) {
    std::vector<std::string> variables = spawned_rank_variables(index, count, job_id);
    variables.push_back(own.variable);
    ranks.start(own_command(), variables);
  }
  const std::vector<Children::Exit> exits =
      ranks.wait([&](int signal) { ranks.signal_all(signal); }, [] { return false; });
  const int stop_signal = ranks.stop_signal();

  int code = 0;
  for (std::size_t index = 0; index < exits.size(); ++index) {
    const Children::Exit& exit = exits[index];
    if (exit.code || exit.signal == stop_signal) {
      code = worse_exit_code(code, exit.code.value_or(exit_code_for_signal(stop_signal)));
      continue;
    }
    if (!exit.forced) {
      own.tell(fmt::format("rank {} ended on signal {} ({}).",
                           std::size_t(launch.rank * count) + index, exit.signal,
                           strsignal(exit.signal)));
    }
    code = worse_exit_code(code, static_cast<int>(ExitCode::hang));
  }
  return code;
}

void note(const std::string& path, std::string_view kind, int number) {
  std::ofstream(path, std::ios::app) << fmt::format("{} {}\n", kind, number);
}

}  // namespace

bool is_own_rank(const Launch& launch) {
  return launch.spawned || environment_variable(kNotesVariable);
}

int ranks_to_start(const RankCounts& counts, const Launch& launch, int gpus) {
  if (is_own_rank(launch)) return 1;
  if (launch.launcher == Launcher::none) {
    const int count = counts.ranks.value_or(counts.ranks_per_host.value_or(RankCounts::kOnePerGpu));
    return count != RankCounts::kOnePerGpu ? count : gpus > 0 ? gpus : kDefaultCpuRanks;
  }
  if (counts.ranks && counts.ranks != launch.world_size) {
    throw UsageError(
        "--ranks {} is for use with no launcher, but {} started {}. Leave it out, or use "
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

void hide_death_from_hydra() {
  if (!environment_variable(kHideDeathVariable)) return;
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t rank = fork();
  if (rank <= 0) return;  // without a parent to hide it, a death is only reported less well
  int status = 0;
  waitpid(rank, &status, 0);
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  std::this_thread::sleep_for(timings::kHideDeath);
  _exit(exit_code_for_signal(WTERMSIG(status)));
}

OwnMpirunRank::OwnMpirunRank(int rank) : notes_(environment_variable(kNotesVariable)) {
  if (!notes_) return;
  note(*notes_, "pid", getpid());
  std::signal(SIGTTOU, SIG_IGN);
  for (const auto& [descriptor, name] : kTerminalVariables) {
    const std::optional<std::string> path = environment_variable(name);
    const int terminal = path && rank == 0 ? open(path->c_str(), O_WRONLY | O_NOCTTY) : -1;
    if (terminal < 0) continue;
    dup2(terminal, descriptor);
    close(terminal);
  }
}

int OwnMpirunRank::hand_over(int exit_code) const {
  if (!notes_) return exit_code;
  note(*notes_, "exit", exit_code);
  return 0;
}

}  // namespace collbench
