#include "collectives/backends/nccl/nccl_backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "collectives/backends/nccl/nccl_communicator.hpp"
#include "collectives/backends/nccl/nccl_link.hpp"
#include "collectives/backends/nccl/nccl_tuner.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/version.hpp"
#include "collectives/devices/cuda/gpu_presence.hpp"
#include "collectives/devices/cuda/gpus.hpp"

namespace collbench {
namespace nccl {
namespace {

using namespace std::chrono_literals;

Support unsupported(std::string reason) { return {Support::Level::unsupported, std::move(reason)}; }
Support emulated(std::string how) { return {Support::Level::emulated, std::move(how)}; }

NcclApi load_nccl(const BackendOptions& options) {
  NcclApi nccl = NcclApi::load(options.nccl_library);
  if (options.registration == Registration::local && nccl.version < NCCL_VERSION(2, 19, 0)) {
    throw EnvironmentError(
        "NCCL {} cannot register buffers. Remove --register, or load NCCL 2.19 or later with "
        "--nccl-library PATH.",
        nccl_version_name(nccl.version));
  }
  if (options.registration == Registration::symmetric && nccl.version < NCCL_VERSION(2, 27, 0)) {
    throw EnvironmentError(
        "NCCL {} has no symmetric windows. Remove --symmetric (nccl-tests' -R 2), or load NCCL "
        "2.27 or later with --nccl-library PATH.",
        nccl_version_name(nccl.version));
  }
  return nccl;
}

/// NCCL reads these once, when it is first used.
void prepare_variables(const BackendOptions& options) {
  // '=' asks for that very name rather than for a prefix.
  if (!options.interface.empty()) {
    setenv("NCCL_SOCKET_IFNAME", ("=" + options.interface).c_str(), 1);
  }
  // It would make the first rank of every group listen on one address.
  unsetenv("NCCL_COMM_ID");
  // It would override the non-blocking communicators that give links their deadlines. And a
  // non-blocking communicator cannot be used again after it has refused an algorithm.
  if (options.makes_links || options.tunes) unsetenv("NCCL_COMM_BLOCKING");
  const auto set_unless_given = [&](const char* name, const char* value) {
    if (!options.variables.contains(name)) setenv(name, value, 0);
  };
  // By default a network peer gets two channels, which fill a quarter of a 400 Gbit/s adapter.
  if (options.makes_links) {
    set_unless_given("NCCL_NCHANNELS_PER_NET_PEER", "16");
    set_unless_given("NCCL_MIN_P2P_NCHANNELS", "16");
  }
  if (options.avoids_nvlink_between_hosts) set_unless_given("NCCL_MNNVL_ENABLE", "0");
}

class NcclBackend : public Backend {
 public:
  NcclBackend(CudaDevice& device, const BackendOptions& options, Store& store)
      : options_(options),
        store_(store),
        runtime_(Runtime::start(device, load_nccl(options), options.rank)),
        gpu_name_(device.gpu().value_or(Gpu()).name),
        generation_(device.compute_capability_major()),
        barrier_byte_(device.allocate(1)) {
    runtime_->is_tuning = options.tunes;
    device.main_queue().set(barrier_byte_.get(), std::byte{0}, 1);
    device.main_queue().wait();
  }

  std::byte* allocate_arena(std::size_t bytes) override {
    if (options_.registration != Registration::none) {
      return runtime_->allocate_registered(bytes, options_.registration);
    }
    arena_ = runtime_->device.allocate(bytes);
    return arena_.get();
  }

  // NCCL takes ranks with different host ids for different hosts, and so lets them share a GPU.
  std::string gpu_alias() const override {
    return environment_variable("NCCL_MULTI_RANK_GPU_ENABLE") == "1"
               ? std::to_string(options_.rank)
               : environment_variable("NCCL_HOSTID").value_or("");
  }

  std::optional<Transport> transport() override { return runtime_->log->transport(); }

  Tuner* tuner() override { return options_.tunes ? &tuner_ : nullptr; }

  Support support(const Request& request) const override {
    if (request.op && is_float8(request.type)) return float8_support(request);
    switch (request.primitive) {
      case Primitive::all_gather_varlen:
        return emulated(
            "NCCL has no all_gatherv, so it runs as one broadcast per rank in one NCCL group");
      case Primitive::barrier:
        return emulated("NCCL has no barrier, so it runs as an all_reduce of one byte");
      case Primitive::all_to_all:
      case Primitive::all_to_all_varlen:
      case Primitive::send_recv:
        return request.in_place ? unsupported("NCCL has no in-place form of this collective")
                                : Support{};
      default:
        return {};
    }
  }

  Communicator& communicator(const std::vector<int>& ranks, std::uint32_t id) override {
    runtime_->await_closed_links();
    const int rank = static_cast<int>(std::ranges::find(ranks, options_.rank) - ranks.begin());
    // The watchdog bounds this wait, as it does NCCL's own.
    const Membership membership{.id = share_id(ranks.front(), id, deadline_in(24h)),
                                .size = static_cast<int>(ranks.size()),
                                .rank = rank};
    // A forced algorithm may be unable to run the all_reduce that emulates a barrier.
    Communicator* const for_barriers = tuner_.is_forcing() ? unforced_.at(ranks) : nullptr;
    Communicator& made = *communicators_.emplace_back(
        make_communicator(*runtime_, membership, barrier_byte_.get(), for_barriers));
    unforced_.try_emplace(ranks, &made);
    return made;
  }

  std::unique_ptr<Link> link(int peer, std::uint32_t id, Deadline deadline) override {
    runtime_->await_closed_links();
    const ncclUniqueId shared = share_id(std::min(options_.rank, peer), id, deadline);
    return make_link(runtime_, shared, options_.rank < peer ? 0 : 1, peer, deadline);
  }

  void finish() override {
    runtime_->finish();
    runtime_->log->flush();
    // Only now: a communicator may hold the registrations of a destroyed graph until its end.
    arena_.reset();
    barrier_byte_.reset();
  }

  void abort() noexcept override {
    runtime_->abort();
    runtime_->log->flush();
  }

 private:
  Support float8_support(const Request& request) const {
    if (runtime_->nccl.version < NCCL_VERSION(2, 24, 0)) {
      return unsupported(fmt::format("reducing float8 needs NCCL 2.24, and this is {}",
                                     nccl_version_name(runtime_->nccl.version)));
    }
    if (generation_ < 9) {
      return unsupported(fmt::format(
          "reducing float8 needs compute capability 9.0, which the {} lacks", gpu_name_));
    }
    if (request.op == ReduceOp::mean && request.group_size == 1) {
      return unsupported("NCCL has no float8 mean for a single rank");
    }
    return {};
  }

  /// An id is the address of a listener in its maker's process, and serves one communicator.
  ncclUniqueId share_id(int maker, std::uint32_t group, Deadline deadline) {
    const std::string key = fmt::format("nccl/{}/{}", group, maker);
    ncclUniqueId id{};
    if (maker == options_.rank) {
      const ncclResult_t result =
          runtime_->context->guarded([&] { return runtime_->nccl.unique_id(&id); });
      if (result != ncclSuccess) {
        throw EnvironmentError(
            "NCCL cannot listen for its peers: {}. Check --interface and NCCL_SOCKET_IFNAME.",
            runtime_->nccl.describe(result));
      }
      store_.set(key, std::string(id.internal, sizeof id.internal));
      return id;
    }
    const auto bytes = store_.get(key, deadline);
    if (!bytes || bytes->size() != sizeof id.internal) {
      throw CommunicationError("rank {} did not start an NCCL communicator in time.", maker);
    }
    std::memcpy(id.internal, bytes->data(), sizeof id.internal);
    return id;
  }

  BackendOptions options_;
  Store& store_;
  std::shared_ptr<Runtime> runtime_;
  std::string gpu_name_;
  int generation_;  // the compute capability's major number
  Buffer barrier_byte_;
  Buffer arena_;
  std::vector<std::unique_ptr<Communicator>> communicators_;
  std::map<std::vector<int>, Communicator*> unforced_;  // each group's first
  NcclTuner tuner_{runtime_->nccl.version};
};

void probe_driver(Availability& found) {
  const CudaApi cuda = CudaApi::load();
  found.versions["cuda_driver"] = format_cuda_version(cuda.version);
  const int count = count_visible_gpus(cuda);
  found.host_has_gpu = true;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    found.gpus.push_back(describe_gpu(cuda, gpu_at(cuda, ordinal)));
  }
}

}  // namespace
}  // namespace nccl

Availability probe_nccl(const BackendOptions& options) {
  Availability found{.host_has_gpu = was_given_a_gpu("/"), .allocation = gpu_allocation("/")};
  if (const auto version = kernel_driver_version()) {
    found.versions["nvidia_driver"] = *version;
  }
  // Each is tried whatever became of the other, so that both versions are known.
  const auto attempt = [&](const auto& probe) {
    try {
      probe();
    } catch (const EnvironmentError& error) {
      if (!found.problem) found.problem = error.what();
    }
  };
  attempt([&] { nccl::probe_driver(found); });
  attempt([&] {
    const nccl::NcclApi api = nccl::load_nccl(options);
    found.versions["nccl"] = nccl_version_name(api.version);
    found.library = api.library.path();
  });
  return found;
}

std::unique_ptr<Device> open_cuda_device(const BackendOptions& options) {
  const CudaApi cuda = CudaApi::load();
  const int visible = count_visible_gpus(cuda);
  if (options.gpu >= visible) {
    throw EnvironmentError(
        "NCCL_TESTS_DEVICE selects GPU {}, but the visible GPUs are numbered 0 to {}. Lower it, or "
        "unset it.",
        options.gpu.value_or(0), visible - 1);
  }
  // A launcher that binds GPUs shows each rank just one, numbered 0. Ranks that end up sharing a
  // GPU are found by its UUID, before any communicator is made.
  return std::make_unique<CudaDevice>(cuda, options.gpu.value_or(options.local_rank % visible),
                                      options.local_size);
}

std::unique_ptr<Backend> open_nccl(Device& device, const BackendOptions& options, Store& store) {
  nccl::prepare_variables(options);
  return std::make_unique<nccl::NcclBackend>(dynamic_cast<CudaDevice&>(device), options, store);
}

}  // namespace collbench
