#include "collectives/launch/launcher.hpp"

#include <cstdio>
#include <cstdlib>

#include "collectives/core/errors.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

struct LauncherVariables {
  Launcher launcher;
  const char* marker;
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

/// Launchers nest, so the innermost come first. A batch script has SLURM_PROCID without any srun,
/// so Slurm is known by a step's variable.
constexpr std::array<LauncherVariables, 7> kFamilies{{
    {Launcher::torchrun, "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK",
     "LOCAL_WORLD_SIZE"},
    {Launcher::deepspeed, "CROSS_SIZE", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_SIZE"},
    {Launcher::open_mpi, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {Launcher::hydra, "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID",
     "MPI_LOCALNRANKS"},
    {Launcher::variables, "RANK", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {Launcher::slurm, "SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
     "SLURM_LOCALID", nullptr},
    {Launcher::hydra, "PMI_SIZE", "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE"},
}};

class Variables {
 public:
  explicit Variables(const Environment& environment) : environment_(environment) {}

  bool has(const char* name) const { return environment_(name).has_value(); }
  std::string text(const char* name) const { return environment_(name).value_or(""); }

  std::optional<int> number(const char* name, int least, int most) const {
    const std::optional<std::string> value = environment_(name);
    if (!value) return std::nullopt;
    try {
      return int(parse_whole_number(*value, std::uint64_t(least), std::uint64_t(most)));
    } catch (const UsageError& error) {
      throw EnvironmentError("the variable {}: {}", name, error.what());
    }
  }

  int required(const char* name, int least, int most, const char* because_of) const {
    if (const auto value = number(name, least, most)) return *value;
    throw EnvironmentError("{} is set but {} is not. Set both, or neither.", because_of, name);
  }

 private:
  const Environment& environment_;
};

void read_master(Launch& launch, const Variables& variables) {
  constexpr std::uint16_t kPyTorchPort = 29500;
  if (!variables.has("MASTER_ADDR")) return;
  launch.master_host = variables.text("MASTER_ADDR");
  launch.master_port =
      std::uint16_t(variables.number("MASTER_PORT", 1, 65535).value_or(kPyTorchPort));
}

void read_slurm_step(Launch& launch, const Variables& variables) {
  // Below the kernel's range for outgoing connections, and spread so that steps do not collide.
  constexpr std::uint64_t kFirstPort = 20000;
  constexpr std::uint64_t kPorts = 9000;
  std::uint64_t spread = 0;
  for (const char letter : launch.job_id) {
    spread = spread * 131 + static_cast<unsigned char>(letter);
  }
  launch.hosts = variables.number("SLURM_STEP_NUM_NODES", 1, kMostRanks).value_or(0);
  launch.master_host =
      launch.one_host() ? "127.0.0.1" : first_slurm_host(variables.text("SLURM_STEP_NODELIST"));
  launch.master_port = static_cast<std::uint16_t>(kFirstPort + spread % kPorts);
}

std::string job_id(Launcher launcher, const Variables& variables) {
  switch (launcher) {
    case Launcher::torchrun:
      return variables.text("TORCHELASTIC_RUN_ID") + "." +
             variables.text("TORCHELASTIC_RESTART_COUNT");
    case Launcher::slurm:
      return variables.text("SLURM_JOB_ID") + "." + variables.text("SLURM_STEP_ID");
    case Launcher::open_mpi:
      return variables.text("PMIX_NAMESPACE");
    default:
      return {};
  }
}

Launch read_family(const LauncherVariables& family, const Variables& variables) {
  Launch launch{family.launcher};
  launch.world_size = variables.required(family.size, 1, kMostRanks, family.marker);
  launch.rank = variables.required(family.rank, 0, launch.world_size - 1, family.marker);
  launch.local_rank = variables.number(family.local_rank, 0, kMostRanks);
  launch.job_id = job_id(family.launcher, variables);
  launch.has_pmix = variables.has("PMIX_RANK");
  launch.has_pmi = variables.has("PMI_RANK");
  if (variables.has("PMI_FD")) {
    launch.pmi_socket =
        static_cast<int>(std::strtol(variables.text("PMI_FD").c_str(), nullptr, 10));
  }
  if (family.launcher == Launcher::slurm) {
    read_slurm_step(launch, variables);
  } else {
    if (const auto local_size = variables.number(family.local_size, 1, kMostRanks)) {
      launch.hosts = (launch.world_size + *local_size - 1) / *local_size;
    }
    read_master(launch, variables);
  }
  if (launch.world_size == 1) launch.hosts = 1;
  launch.agent_holds_port = family.launcher == Launcher::torchrun &&
                            variables.text("TORCHELASTIC_USE_AGENT_STORE") == "True";
  return launch;
}

/// The shell of `salloc` or `srun --pty bash` is a step of its own, but launches nothing.
bool is_interactive_shell(const Variables& variables) {
  return variables.has("SLURM_PTY_PORT") && variables.text("SLURM_STEP_NUM_TASKS") == "1";
}

/// Variables that are left over from elsewhere would make each task a separate job of one rank.
bool is_left_over(const LauncherVariables& family, const Variables& variables) {
  if (family.launcher == Launcher::variables) {
    return variables.text(family.size) == "1" &&
           variables.number("SLURM_STEP_NUM_TASKS", 1, kMostRanks) > 1;
  }
  const bool of_the_step =
      family.launcher == Launcher::slurm || family.marker == std::string_view("PMI_SIZE");
  return of_the_step && is_interactive_shell(variables);
}

Launch read_launcher(const Variables& variables) {
  for (const LauncherVariables& family : kFamilies) {
    if (variables.has(family.marker) && !is_left_over(family, variables)) {
      return read_family(family, variables);
    }
  }
  if (variables.has("PMIX_RANK") && !is_interactive_shell(variables)) {
    throw EnvironmentError(
        "a PMIx launcher that collbench does not know started it. Have it set RANK, WORLD_SIZE, "
        "MASTER_ADDR and MASTER_PORT.");
  }
  if (variables.number("WORLD_SIZE", 1, kMostRanks) > 1) {
    throw EnvironmentError("WORLD_SIZE is set but RANK is not. Set both, or neither.");
  }
  return {.local_rank = 0, .hosts = 1};
}

}  // namespace

Launch detect_launch(const Environment& environment) {
  const Variables variables(environment);
  Launch launch = read_launcher(variables);
  if (const auto count =
          variables.number("COLLBENCH_LOCAL_SIZE", 1, kMostRanks / launch.world_size)) {
    const int index =
        variables.required("COLLBENCH_LOCAL_RANK", 0, *count - 1, "COLLBENCH_LOCAL_SIZE");
    if (launch.launcher == Launcher::none) launch.launcher = Launcher::own;
    launch.rank = launch.rank * *count + index;
    launch.world_size *= *count;
    launch.local_rank = launch.local_rank.value_or(0) * *count + index;
    launch.spawned = true;
  }
  if (variables.has("COLLBENCH_JOB_ID")) launch.job_id = variables.text("COLLBENCH_JOB_ID");
  return launch;
}

std::vector<std::string> spawned_rank_variables(int index, int count, const std::string& job_id) {
  return {fmt::format("COLLBENCH_LOCAL_RANK={}", index),
          fmt::format("COLLBENCH_LOCAL_SIZE={}", count), "COLLBENCH_JOB_ID=" + job_id};
}

void abort_hydra(const Launch& launch, int exit_code) {
  if (launch.has_hydra_socket()) {
    dprintf(launch.pmi_socket.value_or(-1), "cmd=abort exitcode=%d\n", exit_code);
  }
}

std::string first_slurm_host(const std::string& host_list) {
  std::string host;
  bool in_range = false;
  bool past_first = false;
  for (const char letter : host_list) {
    if (letter == '[' || letter == ']') {
      in_range = letter == '[';
      past_first = false;
    } else if (letter == ',' && !in_range) {
      break;
    } else if (in_range && (letter == ',' || letter == '-')) {
      past_first = true;
    } else if (!past_first) {
      host += letter;
    }
  }
  return host;
}

}  // namespace collbench
