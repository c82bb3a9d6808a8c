#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/names.hpp"

namespace collbench {

enum class PairStatus : std::uint8_t { passed, unchecked, wrong, dead, failed };

inline constexpr std::array<Named<PairStatus>, 5> kPairStatuses{{
    {PairStatus::passed, "passed"},
    {PairStatus::unchecked, "unchecked"},
    {PairStatus::wrong, "wrong"},
    {PairStatus::dead, "dead"},      // the probe missed its deadline
    {PairStatus::failed, "failed"},  // another tool's test died, which says nothing of the link
}};

/// One measurement between two hosts, or between two ranks of a lone host.
struct PairMeasurement {
  std::string from;  // host names; the sender first when `directed`
  std::string to;
  std::optional<int> from_rank;
  std::optional<int> to_rank;
  bool directed = true;
  std::optional<int> rail;
  std::optional<int> round;
  bool retest = false;
  std::string test = "probe";  // only measurements of the same test are compared
  PairStatus status = PairStatus::passed;
  std::optional<std::uint64_t> bytes;
  std::optional<double> latency_us;
  std::optional<double> bandwidth_gbytes_s;
  std::optional<std::string> detail;
  std::optional<bool> timed_out;  // of a dead probe; false when a call returned an error
};

struct Diagnosis {
  std::string depth;  // "full", "quick" or "logs"
  double threshold = 0.1;
  std::optional<int> rounds;
  std::uint64_t pairs_tested = 0;
  std::uint64_t pairs_possible = 0;
  std::vector<std::string> drain;  // the blamed hosts, not the ends of bad links
};

/// A collective among all the ranks of one host is kept as a pair of that host with itself.
inline bool is_inside_host(const PairMeasurement& measurement) {
  return !measurement.from_rank && measurement.from == measurement.to;
}

}  // namespace collbench
