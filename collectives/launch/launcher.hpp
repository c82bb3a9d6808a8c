#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/names.hpp"
#include "collectives/launch/placement.hpp"

namespace collbench {

enum class Launcher : std::uint8_t {
  none,
  own,  // --ranks
  torchrun,
  deepspeed,
  variables,
  kubeflow,
  open_mpi,
  hydra,
  slurm,
};

inline constexpr std::array<Named<Launcher>, 9> kLaunchers{{
    {Launcher::none, "none"},
    {Launcher::own, "collbench"},
    {Launcher::torchrun, "torchrun"},
    {Launcher::deepspeed, "deepspeed"},
    {Launcher::variables, "variables"},
    {Launcher::kubeflow, "Kubeflow"},
    {Launcher::open_mpi, "Open MPI's mpirun"},
    {Launcher::hydra, "MPICH's mpirun"},
    {Launcher::slurm, "srun"},
}};

/// How this process was started.
struct Launch {
  Launcher launcher = Launcher::none;
  int rank = 0;
  int world_size = 1;
  std::optional<int> local_rank;
  int hosts = 0;         // 0 when the launcher does not say
  bool spawned = false;  // by `--ranks` or `--ranks-per-host`
  std::string job_id;    // the same on all ranks; may be empty

  std::optional<std::string> master_host;
  std::optional<std::uint16_t> master_port;
  bool agent_holds_port = false;          // torchrun's store listens there
  std::optional<std::string> first_node;  // of a Slurm step that has no master
  std::optional<std::string> node_name;   // Slurm's name for this host
  std::optional<Placement> placement;     // of a spawned rank whose parent has met others

  bool has_pmix = false;
  bool has_pmi = false;
  std::optional<int> pmi_socket;  // to Hydra's proxy

  bool has_hydra_socket() const { return launcher == Launcher::hydra && pmi_socket; }
  bool one_host() const { return hosts == 1; }
  bool by_mpirun() const { return launcher == Launcher::open_mpi || launcher == Launcher::hydra; }
};

using Environment = std::function<std::optional<std::string>(const char* name)>;

/// Whether a shell with job control started this process, or one of its parents.
bool was_typed_at_a_prompt();

/// Throws EnvironmentError when the launcher's variables make no sense.
Launch detect_launch(const Environment& environment, bool typed = was_typed_at_a_prompt());

/// Unsets what a launcher has set, so that the programs that this process starts are on their own.
void leave_launcher();

/// What a process adds to the environment of the rank that it starts as `index` of `count`.
std::vector<std::string> spawned_rank_variables(int index, int count, const std::string& job_id,
                                                const std::optional<Placement>& placement);

/// Tells Hydra to end the job with this code. Otherwise it waits for ever for a process that never
/// became a rank; and when a rank leaves MPI without finalising, it kills the rest and gives their
/// signal as the exit code. Under other launchers this does nothing.
void abort_hydra(const Launch& launch, int exit_code);

}  // namespace collbench
