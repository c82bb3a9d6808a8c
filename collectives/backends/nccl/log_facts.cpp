#include "collectives/backends/nccl/log_facts.hpp"

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/inventory/limits.hpp"

namespace collbench::nccl {
namespace {

bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

/// Empty when the text lacks the marker.
std::string_view after(std::string_view text, std::string_view marker) {
  return has(text, marker) ? text.substr(text.find(marker) + marker.size()) : std::string_view();
}

}  // namespace

// "Using network Socket" is no evidence: NCCL chooses a network even when NVLink reaches all ranks.
// It logs a line for each connection that it makes, such as
//   Channel 00/0 : 7[7] -> 8[0] [send] via NET/IB/3/GDRDMA
void LogFacts::read(std::string_view line) {
  read_warning(after(line, "NCCL WARN "));
  const std::string_view text = after(line, "NCCL INFO ");
  if (text.starts_with("Channel ")) {
    const std::string_view path = after(text, " via ");
    if (path.starts_with("NET/")) read_network_connection(after(path, "/"));
    transport_.peer_to_peer |= path.starts_with("P2P/");
    transport_.shared_memory |= path.starts_with("SHM/");
    transport_.multi_node_nvlink |= path.starts_with("P2P/MNNVL");
  } else if (text.starts_with("NVLS comm ")) {
    // It has made its buffers. "NVLS multicast support" only says that it could.
    transport_.nvls = true;
  } else if (text.starts_with("NET/OFI Selected ")) {
    // The plug-in for libfabric has one name, whichever provider it runs on.
    const std::string_view provider = after(text, "rovider is ");
    libfabric_uses_tcp_ = provider.starts_with("tcp") || provider.starts_with("sockets");
  }
}

void LogFacts::read_network_connection(std::string_view path) {
  const std::string name = valid_utf8(path.substr(0, path.find('/')));
  transport_.add(
      {.networks = {name},
       .network_connections = 1,
       .gpu_direct_connections = has(path, "/GDRDMA") ? 1U : 0U,
       .sockets = has(name, "Socket") || (has(name, "Libfabric") && libfabric_uses_tcp_)});
}

void LogFacts::read_warning(std::string_view text) {
  // Older releases do not say why a segment could not be extended.
  shared_memory_is_full_ |= has(text, "/dev/shm/") &&
                            (has(text, "failed to extend") || has(text, "No space left on device"));
  // The last is the libfabric plug-in's.
  const bool pins_memory = has(text, "Call to ibv_reg_") || has(text, "Call to ibv_create_") ||
                           has(text, "Unable to register memory");
  could_not_pin_memory_ |= pins_memory && has(text, "Cannot allocate memory");
}

// The texts leave out NCCL's own, whose file names would keep ranks from sharing one finding.
void LogFacts::throw_if_limit_reached() const {
  if (shared_memory_is_full_) {
    throw LimitReached(
        "NCCL ran out of shared memory: /dev/shm ({}) is too small or full. Give it 1 GiB or more "
        "(Docker's --shm-size, or in Kubernetes an emptyDir with medium: Memory), and remove what "
        "earlier jobs left in it.",
        format_bytes(shared_memory_bytes().value_or(0)));
  }
  // Under a high limit, the same error is a fault of the adapter or its driver.
  if (const auto bytes = could_not_pin_memory_ ? low_memlock_bytes() : std::nullopt) {
    throw LimitReached(
        "NCCL could not pin memory for RDMA, because the memlock limit (ulimit -l) is {}. Set it "
        "to unlimited for jobs, or give a container the IPC_LOCK capability.",
        format_bytes(*bytes));
  }
}

}  // namespace collbench::nccl
