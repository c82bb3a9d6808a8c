#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

/// A folder's entries; none if it cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// The whole number that starts the text.
std::optional<std::uint64_t> leading_number(std::string_view text);
std::optional<std::uint64_t> read_number(const std::filesystem::path& file);

struct Port {
  std::string name;  // "eth0" or "mlx5_0:1"
  std::filesystem::path folder;
};

/// Less loopback and what containers and virtual machines add, which differs from host to host.
std::vector<Port> network_interfaces(const std::filesystem::path& root);
std::vector<Port> rdma_ports(const std::filesystem::path& root);

/// "ACTIVE", "DOWN", ...
std::string rdma_state(const Port& port);

}  // namespace collbench
