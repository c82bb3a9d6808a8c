#pragma once

#include <span>
#include <string>
#include <string_view>

namespace collbench {

/// Orders names as people do: node2 before node10.
bool host_order(std::string_view first, std::string_view second);

/// Whether Slurm reads this as one host, and not as a range, a list, a file or all hosts.
bool is_plain_host_name(std::string_view name);

/// Slurm's host-list syntax: "gpu[01-03,07],login1". Order and repeats do not matter.
std::string host_list(std::span<const std::string> hosts);

}  // namespace collbench
