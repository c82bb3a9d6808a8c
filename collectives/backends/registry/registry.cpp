#include "collectives/backends/registry/registry.hpp"

#include <fmt/format.h>

#include <array>
#include <filesystem>

#ifdef COLLBENCH_HAS_gloo
#include "collectives/backends/gloo/gloo_backend.hpp"
#endif
#ifdef COLLBENCH_HAS_mpi
#include "collectives/backends/mpi/mpi_backend.hpp"
#endif
#ifdef COLLBENCH_HAS_nccl
#include "collectives/backends/nccl/nccl_backend.hpp"
#endif

namespace collbench {
namespace {

[[maybe_unused]] Availability not_built(std::string_view needs) {
  return {.problem = fmt::format("it is not in this build. Install {} and build again.", needs)};
}

constexpr std::array kBackends{
#ifdef COLLBENCH_HAS_nccl
    BackendEntry{"nccl", "cuda gpu", probe_nccl, open_nccl},
#else
    BackendEntry{"nccl", "cuda gpu",
                 [](const BackendOptions&) {
                   Availability availability = not_built("the CUDA Toolkit and NCCL's headers");
                   std::error_code unreadable;
                   availability.host_has_gpu =
                       std::filesystem::exists("/dev/nvidiactl", unreadable);
                   return availability;
                 },
                 nullptr},
#endif
#ifdef COLLBENCH_HAS_mpi
    BackendEntry{"mpi", "openmpi mpich", probe_mpi, open_mpi},
#else
    BackendEntry{"mpi", "openmpi mpich",
                 [](const BackendOptions&) { return not_built("Open MPI or MPICH"); }, nullptr},
#endif
#ifdef COLLBENCH_HAS_gloo
    BackendEntry{"gloo", "", probe_gloo, open_gloo},
#else
    BackendEntry{"gloo", "", [](const BackendOptions&) { return not_built("libgloo-dev"); },
                 nullptr},
#endif
};

}  // namespace

std::span<const BackendEntry> all_backends() { return kBackends; }

std::optional<MpiServices> mpi_services() {
#ifdef COLLBENCH_HAS_mpi
  return MpiServices{probe_mpi({}).versions.at("mpi"), mpi_launcher_path(), share_through_mpi,
                     finish_mpi};
#else
  return std::nullopt;
#endif
}

}  // namespace collbench
