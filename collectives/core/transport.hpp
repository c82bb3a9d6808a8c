#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "collectives/core/append.hpp"

namespace collbench {

/// The paths that a library really set up for its ranks, as its own log says.
struct Transport {
  std::vector<std::string> networks;  // those with connections, by its names: "IB", "Socket"
  std::uint64_t network_connections = 0;
  std::uint64_t gpu_direct_connections = 0;  // those of them that use GPUDirect RDMA
  bool sockets = false;                      // some of them are TCP
  bool peer_to_peer = false;                 // NVLink or PCIe
  bool shared_memory = false;
  bool nvls = false;
  bool multi_node_nvlink = false;

  bool operator==(const Transport&) const = default;

  void add(const Transport& other) {
    for (const std::string& name : other.networks) append_once(networks, name);
    network_connections += other.network_connections;
    gpu_direct_connections += other.gpu_direct_connections;
    sockets |= other.sockets;
    peer_to_peer |= other.peer_to_peer;
    shared_memory |= other.shared_memory;
    nvls |= other.nvls;
    multi_node_nvlink |= other.multi_node_nvlink;
  }
};

}  // namespace collbench
