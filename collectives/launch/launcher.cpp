#include "collectives/launch/launcher.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "collectives/core/errors.hpp"
#include "collectives/core/units.hpp"
#include "collectives/launch/slurm.hpp"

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
constexpr std::array<LauncherVariables, 8> kFamilies{{
    {Launcher::torchrun, "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK",
     "LOCAL_WORLD_SIZE"},
    {Launcher::deepspeed, "CROSS_SIZE", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_SIZE"},
    {Launcher::open_mpi, "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {Launcher::hydra, "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID",
     "MPI_LOCALNRANKS"},
    // A PyTorchJob sets RANK to the pod's index, but WORLD_SIZE to the number of all processes.
    {Launcher::kubeflow, "PET_NNODES", "RANK", "PET_NNODES", "LOCAL_RANK", nullptr},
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

/// Whether RANK and WORLD_SIZE only repeat Slurm's, as those of Enroot's PyTorch hook do.
bool repeats_slurm(const Variables& variables) {
  const std::string size = variables.text("WORLD_SIZE");
  return variables.has("SLURM_STEP_NUM_TASKS") && variables.has("RANK") &&
         variables.text("RANK") == variables.text("SLURM_PROCID") &&
         size == variables.text("SLURM_STEP_NUM_TASKS");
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
  launch.master_port = static_cast<std::uint16_t>(kFirstPort + spread % kPorts);
  if (launch.one_host()) {
    launch.master_host = "127.0.0.1";
    return;
  }
  if (repeats_slurm(variables)) read_master(launch, variables);
  // The hook's MASTER_ADDR is the first host too. Any other beside RANK is the user's choice.
  const std::string first_node = first_slurm_host(variables.text("SLURM_STEP_NODELIST"));
  if (launch.master_host.value_or(first_node) != first_node) return;
  launch.master_host.reset();
  launch.first_node = first_node;
}

std::string job_id(Launcher launcher, const Variables& variables) {
  switch (launcher) {
    case Launcher::torchrun:
      // Not the restart count, as each agent counts only the failures of its own workers.
      return variables.text("TORCHELASTIC_RUN_ID");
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
    if (const auto local_size =
            family.local_size ? variables.number(family.local_size, 1, kMostRanks) : std::nullopt) {
      launch.hosts = (launch.world_size + *local_size - 1) / *local_size;
    }
    read_master(launch, variables);
  }
  if (launch.world_size == 1) launch.hosts = 1;
  launch.agent_holds_port = family.launcher == Launcher::torchrun &&
                            variables.text("TORCHELASTIC_USE_AGENT_STORE") == "True";
  return launch;
}

/// The shell of `salloc` or `srun --pty bash` is a step of its own, but launches nothing. Its other
/// tasks have no input, and have left. A step that is started from it inherits SLURM_PTY_PORT.
bool is_interactive_shell(const Variables& variables, bool typed) {
  return variables.has("SLURM_PTY_PORT") &&
         (variables.text("SLURM_STEP_NUM_TASKS") == "1" || typed);
}

/// Whether a family's variables are set, but do not say how this process was started.
bool is_misleading(const LauncherVariables& family, const Variables& variables, bool in_shell) {
  if (family.launcher == Launcher::kubeflow) {
    // With LOCAL_RANK, something in the pod has started the ranks. An elastic job gives "MIN:MAX".
    return variables.has("LOCAL_RANK") || !variables.has(family.rank) ||
           variables.text(family.size).find(':') != std::string::npos;
  }
  if (family.launcher == Launcher::variables) {
    // A WORLD_SIZE of 1 that is left over from elsewhere would make each task a separate job.
    return repeats_slurm(variables) ||
           (variables.text(family.size) == "1" &&
            variables.number("SLURM_STEP_NUM_TASKS", 1, kMostRanks) > 1);
  }
  const bool of_the_step =
      family.launcher == Launcher::slurm || family.marker == std::string_view("PMI_SIZE");
  return of_the_step && in_shell;
}

Launch read_launcher(const Variables& variables, bool typed) {
  const bool in_shell = is_interactive_shell(variables, typed);
  for (const LauncherVariables& family : kFamilies) {
    if (variables.has(family.marker) && !is_misleading(family, variables, in_shell)) {
      return read_family(family, variables);
    }
  }
  if (variables.has("PMIX_RANK") && !in_shell) {
    throw EnvironmentError(
        "collbench was started by an unknown PMIx launcher. Make the launcher set RANK, "
        "WORLD_SIZE, MASTER_ADDR and MASTER_PORT.");
  }
  if (!variables.has("RANK") && variables.number("WORLD_SIZE", 1, kMostRanks) > 1) {
    throw EnvironmentError("WORLD_SIZE is set but RANK is not. Set both, or neither.");
  }
  return {.local_rank = 0, .hosts = 1};
}

/// Turns the launch of a parent into that of one of its `count` ranks.
void read_own_rank(Launch& launch, const Variables& variables, int count) {
  const int index =
      variables.required("COLLBENCH_LOCAL_RANK", 0, count - 1, "COLLBENCH_LOCAL_SIZE");
  if (launch.launcher == Launcher::none) launch.launcher = Launcher::own;
  launch.spawned = true;
  launch.placement = Placement::parse(variables.text("COLLBENCH_PLACEMENT"));
  launch.rank = (launch.placement ? launch.placement->first_rank : launch.rank * count) + index;
  launch.world_size = launch.placement ? launch.placement->world_size : launch.world_size * count;
  if (count > 1) launch.local_rank = launch.local_rank.value_or(0) * count + index;
}

}  // namespace

bool was_typed_at_a_prompt() {
  // The shell leads the terminal's session, and makes a new process group for each command.
  const int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);
  if (terminal < 0) return false;
  close(terminal);
  return getpgrp() != getsid(0);
}

Launch detect_launch(const Environment& environment, bool typed) {
  const Variables variables(environment);
  Launch launch = read_launcher(variables, typed);
  if (const auto count =
          variables.number("COLLBENCH_LOCAL_SIZE", 1, kMostRanks / launch.world_size)) {
    read_own_rank(launch, variables, *count);
  }
  if (variables.has("COLLBENCH_JOB_ID")) launch.job_id = variables.text("COLLBENCH_JOB_ID");
  // Hydra copies the variables of its own host to all ranks.
  if (launch.launcher != Launcher::hydra) launch.node_name = environment("SLURMD_NODENAME");
  return launch;
}

void leave_launcher() {
  constexpr std::array kPrefixes{"SLURM_",        "PMI_",           "PMIX_",
                                 "OMPI_COMM_",    "OMPI_MCA_orte_", "OMPI_MCA_ess",
                                 "OMPI_MCA_pmix", "MASTER_",        "COLLBENCH_LOCAL_"};
  std::vector<std::string> names{"WORLD_SIZE"};
  for (const LauncherVariables& family : kFamilies) names.emplace_back(family.marker);
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (std::ranges::any_of(kPrefixes,
                            [&](const char* start) { return text.starts_with(start); })) {
      names.emplace_back(text.substr(0, text.find('=')));
    }
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

std::vector<std::string> spawned_rank_variables(int index, int count, const std::string& job_id,
                                                const std::optional<Placement>& placement) {
  return {fmt::format("COLLBENCH_LOCAL_RANK={}", index),
          fmt::format("COLLBENCH_LOCAL_SIZE={}", count), "COLLBENCH_JOB_ID=" + job_id,
          "COLLBENCH_PLACEMENT=" + (placement ? placement->text() : "")};
}

void abort_hydra(const Launch& launch, int exit_code) {
  if (launch.has_hydra_socket()) {
    dprintf(launch.pmi_socket.value_or(-1), "cmd=abort exitcode=%d\n", exit_code);
  }
}

}  // namespace collbench
