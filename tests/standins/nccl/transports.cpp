#include "transports.hpp"

#include <cstdlib>
#include <utility>

#include "debug.hpp"

namespace standin {
namespace {

/// The proxy thread meets the limit. The caller then sees only that it has lost the proxy.
ncclResult_t fail_in_proxy(ncclComm_t comm, const std::string& warning) {
  fail(ncclSystemError, warning);
  comm->mesh.disconnect();
  return comm->state = fail(ncclInternalError, "Socket recv failed while polling for opId=0x1");
}

std::string path_to(ncclComm_t comm, int peer) {
  if (setting("STANDIN_MNNVL", 0) != 0) return "via P2P/MNNVL";
  const auto host_of = [&](int rank) { return comm->hosts[static_cast<std::size_t>(rank)]; };
  if (host_of(peer) == host_of(comm->rank)) {
    return setting("NCCL_P2P_DISABLE", 0) != 0 ? "via SHM/direct/direct" : "via P2P/CUMEM";
  }
  const char* network = std::getenv("STANDIN_NETWORK");
  return std::string("[send] via NET/") + (network != nullptr ? network : "Socket/0");
}

}  // namespace

ncclResult_t connect_transports(ncclComm_t comm) {
  if (std::exchange(comm->has_transports, true) || comm->size == 1) return ncclSuccess;
  if (injects("call_error")) {
    return comm->state = fail(ncclSystemError, "an injected error of the call");
  }
  if (injects("shm_full")) {
    return fail_in_proxy(comm, "Error: failed to extend /dev/shm/nccl-" +
                                   std::to_string(comm->rank) + " to 9637892 bytes");
  }
  if (injects("pinning_fails")) {
    return fail_in_proxy(comm, "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory");
  }
  for (const int step : {1, comm->size - 1}) {
    const int peer = (comm->rank + step) % comm->size;
    const std::string path = path_to(comm, peer);
    info("INIT," + path.substr(path.find("via ") + 4, 3),
         "Channel 00/0 : " + std::to_string(comm->rank) + "[0] -> " + std::to_string(peer) +
             "[0] " + path);
  }
  if (setting("STANDIN_NVLS", 0) != 0) info("INIT,NVLS", "NVLS comm 0x1 headRank 0 nHeads 8");
  return ncclSuccess;
}

}  // namespace standin
