// Creates and destroys stand-in communicators, and registers their buffers.

#include "communicator.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <utility>

#include "algorithms.hpp"
#include "cuda/state.hpp"
#include "debug.hpp"

namespace standin {
namespace {

struct LastError {
  std::mutex mutex;
  std::array<char, 256> text{};
};

/// What the ranks of a new communicator tell each other.
struct Greeting {
  int size;
  int version;
  int device;
  std::size_t host;
  std::size_t window_bytes = 0;
};

std::vector<Greeting> greet(ncclComm_t comm, const Greeting& own) {
  const std::vector<int> everyone = all_ranks_of(comm);
  const auto bytes = std::as_bytes(std::span(&own, 1));
  std::vector<Message> outgoing;
  outgoing.reserve(everyone.size());
  for (const int peer : everyone) outgoing.push_back({peer, {bytes.begin(), bytes.end()}});

  std::vector<Greeting> greetings;
  for (const Bytes& received : comm->mesh.exchange(std::move(outgoing), everyone)) {
    std::memcpy(&greetings.emplace_back(), received.data(), sizeof own);
  }
  return greetings;
}

ncclResult_t connect(ncclComm_t comm, const std::string& name, int device) {
  const char* host = std::getenv("NCCL_HOSTID");
  const Greeting own{comm->size, nccl_version(), device,
                     std::hash<std::string>()(host != nullptr ? host : "")};
  try {
    comm->mesh.connect(name, comm->size, comm->rank);
    const std::vector<Greeting> greetings = greet(comm, own);
    for (const Greeting& peer : greetings) {
      require(peer.size == own.size, "the ranks of a communicator disagree on its size");
      if (peer.version != own.version) return fail(ncclInvalidUsage, "Mismatched NCCL version");
      const auto shares_its_device = [&](const Greeting& other) {
        return other.host == peer.host && other.device == peer.device;
      };
      if (std::ranges::count_if(greetings, shares_its_device) > 1) {
        return fail(ncclInvalidUsage, "Duplicate GPU detected");
      }
      comm->devices.push_back(peer.device);
      comm->hosts.push_back(peer.host);
    }
    return ncclSuccess;
  } catch (const MeshError& error) {
    return fail(ncclRemoteError, error.what());
  }
}

void require_usable(ncclComm_t comm) {
  require(comm != nullptr, "a null communicator was used");
  require(comm->phase != ncclComm::Phase::aborted, "a communicator was used after its abort");
  require(comm->phase != ncclComm::Phase::destroyed, "a communicator was used after its destroy");
}

void require_no_graphs(ncclComm_t comm) {
  require(comm->graph_holders.use_count() == 1,
          "a communicator was ended before a graph that captured it, which would block");
}

void require_idle(ncclComm_t comm) {
  require_usable(comm);
  require(!in_group(), "a communicator was ended inside an open group");
  require(comm->state == ncclSuccess, "a failed or busy communicator must be aborted");
  require(comm->last_stream == nullptr || is_idle(comm->last_stream),
          "a communicator was ended with work pending");
  require(comm->registrations.empty() && !comm->window,
          "a communicator was ended with buffers registered");
  require_no_graphs(comm);
}

void reclaim(ncclComm_t comm, ncclComm::Phase phase) {
  require_no_graphs(comm);
  if (comm->connecting.joinable()) comm->connecting.join();
  const std::lock_guard lock(comm->working);
  comm->phase = phase;
  comm->mesh.disconnect();
  comm->registrations.clear();
  comm->window.reset();
  comm->graph_registrations.clear();
  count_alive("a communicator", -1);
}

}  // namespace

int nccl_version() { return static_cast<int>(setting("STANDIN_NCCL_VERSION", NCCL_VERSION_CODE)); }

std::vector<int> all_ranks_of(ncclComm_t comm) {
  std::vector<int> ranks(static_cast<std::size_t>(comm->size));
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

ncclResult_t fail(ncclResult_t result, const std::string& why) {
  warn(why);
  LastError& last = global<LastError>();
  const std::lock_guard lock(last.mutex);
  std::snprintf(last.text.data(), last.text.size(), "%s", why.c_str());
  return result;
}

void require_ready(ncclComm_t comm) {
  require_usable(comm);
  require(comm->phase == ncclComm::Phase::live, "a communicator was used after its finalize");
  require(comm->state != ncclInProgress, "a call was made while the last one was in progress");
}

}  // namespace standin

using namespace standin;

ncclResult_t ncclGetVersion(int* version) {
  *version = nccl_version();
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "remote process exited or there was a network error"
                                   : "an error of the stand-in (not of NCCL)";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return global<LastError>().text.data(); }

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  *uniqueId = {};
  std::snprintf(uniqueId->internal, sizeof uniqueId->internal, "collbench-standin/%d/%u", getpid(),
                std::random_device()());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t* config) {
  const int device = current_device();
  require(!in_group(), "a communicator was made inside an open group");
  require(rank >= 0 && rank < nranks, "a rank outside its communicator");
  require(config->magic == 0xcafebeef, "a config did not start from NCCL_CONFIG_INITIALIZER");
  show_version(nccl_version(), rank);
  info("INIT", "Using network Socket");
  info("INIT", "NVLS multicast support is available on dev 0");
  info("ENV", "Enabled NCCL Func/Proto/Algo Matrix:\n     Function |       LL     LL128    Simple");
  if (const char* interface = std::getenv("NCCL_SOCKET_IFNAME")) {
    log(std::string("interface ") + interface);
  }

  auto* made = new ncclComm{.size = nranks,
                            .rank = rank,
                            .blocking = setting("NCCL_COMM_BLOCKING", config->blocking) != 0,
                            .algorithm = forced_algorithm(),
                            .state = ncclInProgress};
  const auto join = [=] { made->state = connect(made, commId.internal, device); };
  if (made->blocking) {
    join();
    if (made->state != ncclSuccess) return std::unique_ptr<ncclComm>(made)->state;
  } else {
    made->connecting = std::thread(join);
  }
  *comm = made;
  count_alive("a communicator", +1);
  return made->blocking ? ncclSuccess : ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  require_usable(comm);
  *asyncError = comm->state;
  if (const auto launch = std::exchange(comm->launch_at_next_poll, nullptr)) {
    comm->state = ncclSuccess;
    launch();
  } else if (*asyncError == ncclInProgress) {
    usleep(1000);  // polling must cost no core
  }
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  require_usable(comm);
  *count = comm->size;
  return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  require_usable(comm);
  *rank = comm->rank;
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  require_idle(comm);
  require_ready(comm);
  comm->phase = ncclComm::Phase::finalized;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm == nullptr) return ncclSuccess;
  require_idle(comm);
  reclaim(comm, ncclComm::Phase::destroyed);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  if (comm == nullptr) return ncclSuccess;
  require_usable(comm);
  log("abort");
  while (injects("abort_hang")) pause();
  comm->mesh.stop();
  const auto free = [comm] { reclaim(comm, ncclComm::Phase::aborted); };
  if (nccl_version() >= NCCL_VERSION(2, 22, 0)) {
    at_group_end(free);
  } else {
    free();
  }
  return ncclSuccess;
}

ncclResult_t ncclMemAlloc(void** ptr, std::size_t size) {
  CUdeviceptr address = 0;
  if (cuMemAlloc(&address, size) != CUDA_SUCCESS) {
    return fail(ncclUnhandledCudaError, "Cuda failure 2 'out of memory'");
  }
  *ptr = std::bit_cast<void*>(address);
  count_alive("memory from ncclMemAlloc", +1);
  return ncclSuccess;
}

ncclResult_t ncclMemFree(void* ptr) {
  cuMemFree(reinterpret_cast<CUdeviceptr>(ptr));
  count_alive("memory from ncclMemAlloc", -1);
  return ncclSuccess;
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void* buff, std::size_t size, void** handle) {
  require_ready(comm);
  host_view(buff, size);
  *handle = &comm->registrations.emplace_back(hold_allocation(buff));
  log("buffer registered");
  return ncclSuccess;
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void* handle) {
  require_usable(comm);
  const auto removed = comm->registrations.remove_if([&](auto& held) { return &held == handle; });
  require(removed == 1, "a buffer was deregistered that is not registered");
  return ncclSuccess;
}

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void* buff, std::size_t size,
                                    ncclWindow_t* win, int winFlags) {
  require_ready(comm);
  require(nccl_version() >= NCCL_VERSION(2, 27, 0), "this NCCL has no windows");
  require(winFlags == NCCL_WIN_COLL_SYMMETRIC && !comm->window,
          "the stand-in takes one symmetric window for each communicator");
  host_view(buff, size);
  try {
    // Each rank maps its peers' memory with the size of its own.
    for (const Greeting& peer : greet(comm, {.window_bytes = size})) {
      require(peer.window_bytes == size, "the ranks' windows differ in size");
    }
  } catch (const MeshError& error) {
    return fail(ncclRemoteError, error.what());
  }
  comm->window = {{static_cast<const std::byte*>(buff), size}, hold_allocation(buff)};
  *win = reinterpret_cast<ncclWindow_t>(&comm->window);
  log("window registered");
  return ncclSuccess;
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t win) {
  require_usable(comm);
  require(comm->window && win == reinterpret_cast<ncclWindow_t>(&comm->window),
          "a window was deregistered that is not registered");
  comm->window.reset();
  return ncclSuccess;
}
