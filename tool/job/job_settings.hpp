#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/analysis/sweeps/expectation.hpp"
#include "collectives/backends/registry/registry.hpp"
#include "collectives/control/watchdog.hpp"
#include "collectives/launch/rendezvous.hpp"
#include "collectives/results/report.hpp"
#include "tool/io/outputs.hpp"

namespace collbench {

/// What every command that runs on ranks is told.
struct JobSettings {
  static constexpr int kOnePerGpu = 0;

  const BackendEntry* backend = nullptr;  // null: auto
  BackendOptions backend_options;
  bool is_smoke = false;
  std::optional<int> ranks;
  std::optional<int> ranks_per_host;
  std::optional<int> virtual_hosts;
  std::optional<RendezvousChoice> rendezvous;
  std::string host_name;
  Timeouts timeouts;

  std::vector<Expectation> expectations;
  bool fail_on_warning = false;
  bool fail_on_skipped = false;
  Properties labels;
  Outputs outputs;
  bool quiet = false;
};

/// Those of JobSettings, the outputs' among them, and --config and --seed.
std::vector<Option> job_options();
/// Throws UsageError.
JobSettings parse_job_settings(const Arguments& arguments);

/// Throws UsageError unless the virtual hosts can have the same number of ranks.
void require_equal_hosts(int virtual_hosts, int world_size);

/// The arguments by config key, for the report.
Properties settings_of(const Arguments& arguments);
/// Those that every rank must have been given alike.
Properties shared_settings_of(const Arguments& arguments);

}  // namespace collbench
