#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collbench {

struct Switch {
  std::string name;
  std::vector<std::string> parents;  // the switches of the next layer that it is cabled to
  std::optional<int> uplinks;        // the number of those cables
};

/// Where a host, or one of its adapters, joins the fabric.
struct Attachment {
  std::string host;
  std::optional<int> rank;             // that uses it; empty in a topology file and for logs
  std::optional<std::string> adapter;  // "mlx5_0" or "eth0"; several are joined by "+"
  std::optional<std::string> guid;     // of an InfiniBand adapter: 16 lower-case hex digits
  std::optional<std::string> leaf;     // a switch's name; empty when it is not known
};

/// The `source` of a topology whose leaves are groups of hosts that the probes showed.
inline constexpr std::string_view kInferredTopology = "measurements";

/// As read from a file, it has the whole fabric. In a report it has one attachment for each rank,
/// or for each host of logs, and only the switches above them.
struct Topology {
  std::optional<std::string> source;  // a file, "SLURM_TOPOLOGY_ADDR" or kInferredTopology
  std::vector<Switch> switches;
  std::vector<Attachment> attachments;
  std::vector<std::string> missing_hosts;  // hosts of the job that the source lacks
};

}  // namespace collbench
