#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

/// Orders names as people do: node2 before node10.
bool host_order(std::string_view first, std::string_view second);

/// Whether Slurm reads this as one host, and not as a range, a list, a file or all hosts.
bool is_plain_host_name(std::string_view name);

/// Slurm's host-list syntax: "gpu[01-03,07],login1". Order and repeats do not matter.
std::string host_list(std::span<const std::string> hosts);

/// The names in a host list, in its order. A name may have several ranges: "rack[1-2]n[01-04]".
/// Throws UsageError for bad syntax, and for more than `most` names.
std::vector<std::string> expand_host_list(std::string_view list, std::size_t most);

/// As `split`, but a separator between square brackets is part of its piece.
std::vector<std::string_view> split_outside_brackets(std::string_view text, char separator);

}  // namespace collbench
