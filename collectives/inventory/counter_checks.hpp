#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/results/finding.hpp"

namespace collbench {

/// A host's counters. Each name starts with one of the prefixes below.
using Counters = std::map<std::string, std::uint64_t>;

inline constexpr std::string_view kErrorCounter = "errors.";
inline constexpr std::string_view kRdmaBytesCounter = "sent.rdma.";    // of an active port
inline constexpr std::string_view kIpoibBytesCounter = "sent.ipoib.";  // sockets over such a port

struct HostCounters {
  std::string host;
  Counters before;
  Counters after;
};

/// A warning for each host whose error counters rose. When NCCL carried data between hosts, also a
/// `transport_fallback` for the hosts whose active RDMA ports carried none of it.
std::vector<Finding> check_counters(std::span<const HostCounters> hosts, bool rdma_is_expected);

}  // namespace collbench
