#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/analysis/sweeps/expectation.hpp"
#include "collectives/backends/registry/registry.hpp"
#include "collectives/control/timings.hpp"
#include "collectives/launch/own_ranks.hpp"
#include "collectives/launch/rendezvous.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// What every command that runs on ranks is told.
struct JobSettings {
  const BackendEntry* backend = nullptr;  // null: auto
  BackendOptions backend_options;
  bool is_smoke = false;
  RankCounts counts;
  std::optional<int> virtual_hosts;
  std::optional<RendezvousChoice> rendezvous;
  std::string host_name;
  Timeouts timeouts;

  std::vector<Expectation> expectations;
  std::optional<int> expected_gpus;
  std::optional<double> link_rate_gbytes_s;
  bool fail_on_warning = false;
  bool fail_on_skipped = false;
  bool fail_on_inconclusive = false;
  Properties labels;
};

/// Throws UsageError unless the virtual hosts can have the same number of ranks.
void require_equal_hosts(int virtual_hosts, int world_size);

}  // namespace collbench
