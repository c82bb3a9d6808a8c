#pragma once

#include <optional>

#include "collectives/diagnose/plan/schedule.hpp"
#include "collectives/job/job.hpp"

namespace collbench {

/// What `diagnose` is told besides a job's settings. What is empty depends on the cluster.
struct DiagnoseSettings {
  std::optional<Depth> depth;
  std::optional<double> threshold;
  std::optional<Seconds> probe_timeout;
  std::optional<std::uint64_t> probe_bytes;
  std::uint64_t seed = 0;
  std::optional<Seconds> duration;
  std::optional<Topology> topology;  // on rank 0
};

/// One rank's part in a diagnosis, after the hosts have been compared.
void diagnose_cluster(Job& job, const DiagnoseSettings& settings);

/// Compares its all_reduces with their ceilings and with the user's rules.
void judge_bandwidth(Report& report, std::vector<Expectation> expectations);

}  // namespace collbench
