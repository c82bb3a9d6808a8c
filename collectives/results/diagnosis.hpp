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

/// What the other hosts did during a probe, on purpose.
enum class ProbeLoad : std::uint8_t {
  pairs,      // other pairs were probed, or none
  leaves,     // all hosts of each leaf sent to those of another leaf
  bisection,  // all hosts sent to random partners
};

inline constexpr std::array<Named<ProbeLoad>, 3> kProbeLoads{{{ProbeLoad::pairs, "pairs"},
                                                              {ProbeLoad::leaves, "leaves"},
                                                              {ProbeLoad::bisection, "bisection"}}};

/// One measurement between two hosts, or between two ranks of one host.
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

  // What only a probe records.
  ProbeLoad load = ProbeLoad::pairs;
  std::optional<double> at_s;          // when the first sample began, after the run's start
  std::vector<double> samples_us;      // in order; `bandwidth_gbytes_s` is that of their median
  std::optional<int> messages;         // of `bytes` each, in one sample
  std::optional<double> cpu_wait_us;   // for a processor during the samples, at the worse end
  std::optional<int> retransmissions;  // by the sender's counters
  std::optional<int> link_errors;      // by the counters of both adapters
  std::optional<double> loaded_latency_us;  // in place of samples, while the other pairs sent
};

/// Random pairs, all sending at once.
struct Bisection {
  double gbytes_s = 0;        // the mean for one rail of one pair
  double quiet_gbytes_s = 0;  // the usual speed of a pair alone
  std::optional<double> quiet_latency_us;
  std::optional<double> loaded_latency_us;
};

/// What carried the probes between hosts.
enum class ProbePath : std::uint8_t { network, nvlink };

inline constexpr std::array<Named<ProbePath>, 2> kProbePaths{
    {{ProbePath::network, "network"}, {ProbePath::nvlink, "nvlink"}}};

struct Diagnosis {
  std::string depth;  // "full", "quick" or "logs"
  double threshold = 0.1;
  std::optional<int> rounds;
  std::uint64_t pairs_tested = 0;
  std::uint64_t pairs_possible = 0;
  std::vector<std::string> drain;  // the blamed hosts, not the ends of bad links
  std::optional<ProbePath> path;
  std::optional<Bisection> bisection;
};

/// A collective among all the ranks of one host is kept as a pair of that host with itself.
inline bool is_inside_host(const PairMeasurement& measurement) {
  return !measurement.from_rank && measurement.from == measurement.to;
}

}  // namespace collbench
