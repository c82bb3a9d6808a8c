#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

/// The whole number that starts the text.
std::optional<std::uint64_t> leading_number(std::string_view text);
std::optional<std::uint64_t> read_number(const std::filesystem::path& file);

/// The rest of the first line that starts with `name`, without a leading colon.
std::optional<std::string> read_field(const std::filesystem::path& file, std::string_view name);
/// The whole number that starts such a field.
std::optional<std::uint64_t> read_number(const std::filesystem::path& file, std::string_view name);

/// Of a list such as "0-3,8".
std::vector<int> parse_cpu_list(std::string_view list);

struct Port {
  std::string name;  // "eth0" or "mlx5_0:1"
  std::filesystem::path folder;
};

/// Without loopback and what containers and virtual machines add, which differs from host to host.
std::vector<Port> network_interfaces(const std::filesystem::path& root);
std::vector<Port> rdma_ports(const std::filesystem::path& root);

/// "ACTIVE", "DOWN", ...
std::string rdma_state(const Port& port);

}  // namespace collbench
