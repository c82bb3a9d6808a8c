#include "collectives/backends/registry/registry.hpp"

#include <fmt/format.h>

#include <array>
#include <filesystem>

#include "collectives/devices/cpu/cpu_device.hpp"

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

[[maybe_unused]] std::unique_ptr<Device> open_cpu_device(const BackendOptions&) {
  return std::make_unique<CpuDevice>();
}

constexpr Capabilities kNccl{.uses_gpus = true,
                             .has_graphs = true,
                             .registers_buffers = true,
                             .has_tuner = true,
                             .prefers_rdma = true,
                             .reduces_by_host = true,
                             .library_to_match = "nccl",
                             .mean = MeanArithmetic::scale_inputs};
constexpr Capabilities kMpi{.has_tuner = true,
                            .joins_through_mpi = true,
                            .reduces_by_host = true,
                            .broadcast_writes_root = false};
constexpr Capabilities kGloo{.uses_one_interface = true};

constexpr std::array kBackends{
#ifdef COLLBENCH_HAS_nccl
    BackendEntry{"nccl", "cuda gpu", kNccl, probe_nccl, open_cuda_device, open_nccl},
#else
    BackendEntry{"nccl", "cuda gpu", kNccl,
                 [](const BackendOptions&) {
                   Availability availability = not_built("the CUDA Toolkit and NCCL's headers");
                   std::error_code unreadable;
                   availability.host_has_gpu =
                       std::filesystem::exists("/dev/nvidiactl", unreadable);
                   return availability;
                 }},
#endif
#ifdef COLLBENCH_HAS_mpi
    BackendEntry{"mpi", "openmpi mpich", kMpi, probe_mpi, open_cpu_device, open_mpi},
#else
    BackendEntry{"mpi", "openmpi mpich", kMpi,
                 [](const BackendOptions&) { return not_built("Open MPI or MPICH"); }},
#endif
#ifdef COLLBENCH_HAS_gloo
    BackendEntry{"gloo", "", kGloo, probe_gloo, open_cpu_device, open_gloo},
#else
    BackendEntry{"gloo", "", kGloo, [](const BackendOptions&) { return not_built("libgloo-dev"); }},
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
