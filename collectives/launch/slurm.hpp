#pragma once

#include <string>
#include <vector>

namespace collbench {

/// "node01" for "node[01-04,07],other".
std::string first_slurm_host(const std::string& host_list);

/// The numeric addresses of a NodeName, or of its NodeAddr if the name does not resolve. Throws
/// EnvironmentError when there are none.
std::vector<std::string> slurm_node_addresses(const std::string& node);

}  // namespace collbench
