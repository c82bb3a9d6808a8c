#pragma once

#include <span>
#include <string>

#include "collectives/results/report.hpp"

namespace collbench {

// Decides which of a test's failures are the host's, and which could as well come from its settings
// or its software. The first kind keeps the host as its suspect. `report` has that one host.

void add_all_reduce(Report& report, Report run, bool on_all_gpus);

struct AdapterRun {
  std::string adapter;
  bool serves_a_gpu = false;  // and not only storage, say
  Report report;
};

void add_adapter_runs(Report& report, std::span<const AdapterRun> runs);

/// Copies what only the process that loads a GPU reads.
void add_readings_under_load(Hardware& hardware, const Hardware& loaded);

Finding not_tested(const std::string& part, const std::string& why, Severity severity);

}  // namespace collbench
