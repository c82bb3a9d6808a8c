#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/core/units.hpp"

namespace collbench {

// Counters that are read before and after a transfer. `root` is where /proc and /sys are found.

/// An RDMA port or a network interface.
struct NetworkAdapter {
  std::string name;                 // "eth0", "mlx5_0", or "mlx5_0:2" for a second port
  std::optional<std::string> guid;  // 16 hex digits
  bool is_rdma = false;
  std::filesystem::path folder;
  std::uint64_t sent_bytes = 0;  // when it was listed
};

std::vector<NetworkAdapter> network_adapters(const std::filesystem::path& root = "/");

/// Those that sent a real part of `bytes` between two listings. IP over InfiniBand counts on both a
/// port and an interface, and then the port is named.
std::vector<NetworkAdapter> adapters_that_sent(std::span<const NetworkAdapter> before,
                                               std::span<const NetworkAdapter> after,
                                               std::uint64_t bytes);

/// What is empty cannot be read here.
struct TransferCounters {
  std::optional<std::uint64_t> retransmissions;  // TCP has one count for all interfaces
  std::optional<std::uint64_t> link_errors;
  std::optional<std::uint64_t> cpu_wait_ns;  // of all this process's threads, while they could run
};

TransferCounters read_transfer_counters(std::span<const NetworkAdapter> adapters,
                                        const std::filesystem::path& root = "/");

/// How far each has risen. One that was reset counts as 0.
TransferCounters operator-(const TransferCounters& after, const TransferCounters& before);

}  // namespace collbench
