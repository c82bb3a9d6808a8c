#include "collectives/job/backend_choice.hpp"

#include "collectives/core/files.hpp"

namespace collbench {
namespace {

constexpr const char* kChoiceVariable = "COLLBENCH_BACKEND_CHOICE";

BackendChoice take(std::string_view name, std::string reason, const JobSettings& settings) {
  const BackendEntry& entry = row_named(all_backends(), "backend", name);
  BackendChoice choice{&entry, std::move(reason), entry.probe(settings.backend_options)};
  if (auto& problem = choice.availability.problem) {
    problem = fmt::format("the {} backend cannot run: {}", entry.name, *problem);
  }
  return choice;
}

BackendChoice choose_on_cpu(const JobSettings& settings, const Launch& launch,
                            const std::string& why_not_gpu) {
  const auto because = [&](std::string_view why) {
    return fmt::format("{}, and {}", why_not_gpu, why);
  };
  const std::optional<MpiServices> mpi = mpi_services();
  if (!mpi) return take("gloo", because("this build has no MPI"), settings);
  if (launch.launcher == Launcher::none) {
    std::error_code unreadable;
    return std::filesystem::exists(mpi->launcher, unreadable)
               ? take("mpi", because("MPI's launcher is installed"), settings)
               : take("gloo", because("MPI's launcher is not installed"), settings);
  }
  if (launch.spawned || settings.counts.ranks_per_host.value_or(1) != 1) {
    return take("gloo", because("MPI cannot connect the ranks of --ranks-per-host"), settings);
  }
  // Under the wrong mpirun this is an error, not a reason to test another library.
  if (launch.by_mpirun() || (launch.launcher == Launcher::slurm && mpi_spans_ranks(launch))) {
    return take("mpi", because("an MPI launcher started the ranks"), settings);
  }
  return take("gloo", because("no MPI launcher started the ranks"), settings);
}

BackendChoice choose_automatically(const JobSettings& settings, const Launch& launch,
                                   BackendChoice nccl) {
  if (const auto handed = environment_variable(kChoiceVariable)) {
    const std::size_t colon = handed->find(':');
    const std::string name = handed->substr(0, colon);
    nccl.reason = handed->substr(colon + 1);
    return name == nccl.entry->name ? nccl : take(name, nccl.reason, settings);
  }
  if (auto& problem = nccl.availability.problem) {
    if (!nccl.availability.host_has_gpu) {
      return choose_on_cpu(settings, launch,
                           nccl.availability.allocation.installed > 0
                               ? "the job was given none of this host's GPUs"
                               : "there is no GPU");
    }
    *problem += " This host has a GPU; to test its CPUs instead, use --backend mpi or gloo.";
    return nccl;
  }
  if (settings.is_smoke && launch.launcher == Launcher::none &&
      nccl.availability.gpus.size() == 1 && settings.counts.ranks != 1) {
    BackendChoice cpu =
        choose_on_cpu(settings, launch, "NCCL cannot communicate with only one GPU");
    if (!cpu.availability.problem) return cpu;
  }
  return nccl;
}

}  // namespace

std::string BackendChoice::as_variable() const {
  return fmt::format("{}={}:{}", kChoiceVariable, entry->name, reason);
}

BackendChoice choose_backend(const JobSettings& settings, const Launch& launch) {
  if (settings.backend != nullptr) {
    return take(settings.backend->name, "set by --backend", settings);
  }
  const BackendChoice nccl = take("nccl", "there is a GPU", settings);
  BackendChoice choice = choose_automatically(settings, launch, nccl);
  // So that a run on the CPUs can warn of the GPUs that it leaves untested.
  choice.availability.allocation = nccl.availability.allocation;
  return choice;
}

bool mpi_spans_ranks(const Launch& launch) {
  const std::optional<MpiServices> mpi = mpi_services();
  if (!mpi || launch.spawned) return false;
  switch (launch.launcher) {
    case Launcher::open_mpi:
      return mpi->is_open_mpi();
    case Launcher::hydra:
      return !mpi->is_open_mpi();
    case Launcher::slurm:
      // Open MPI aborts under PMI-2 unless it was built for it, which its own variable then says.
      return mpi->is_open_mpi()
                 ? launch.has_pmix || (launch.has_pmi && environment_variable("OMPI_MCA_pmix"))
                 : launch.has_pmi || launch.has_pmix;
    default:
      return launch.world_size == 1;
  }
}

std::string describe_wrong_launcher(const Launch& launch) {
  const MpiServices mpi = mpi_services().value_or(MpiServices{"MPI", "mpirun"});
  return fmt::format(
      "the ranks were started by {}, but collbench was built with {}, which cannot connect them "
      "into one job. Start it with {}{}, or use --backend gloo.",
      launch.spawned                           ? "--ranks-per-host"
      : launch.launcher == Launcher::variables ? "RANK and WORLD_SIZE"
                                               : name_in(kLaunchers, launch.launcher),
      mpi.library, mpi.launcher,
      launch.launcher != Launcher::slurm ? ""
      : mpi.is_open_mpi()                ? " or srun --mpi=pmix"
                                         : " or srun --mpi=pmi2");
}

}  // namespace collbench
