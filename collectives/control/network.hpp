#pragma once

#include <string>
#include <vector>

namespace collbench {

/// The numeric addresses of a host, IPv4 first; none while its name does not resolve.
std::vector<std::string> resolve(const std::string& host);

/// This host's addresses that others might reach, the likeliest first; or those of one interface.
/// Throws EnvironmentError for an interface that has none.
std::vector<std::string> own_addresses(const std::string& interface);

/// The name of the interface that has this address. Empty for loopback, and if there is none.
std::string interface_with(const std::string& address);

bool is_loopback(const std::string& address);

std::string own_host_name();

/// A hub holds one connection per rank, and the usual soft limit is 1,024 files.
void raise_open_file_limit();

}  // namespace collbench
