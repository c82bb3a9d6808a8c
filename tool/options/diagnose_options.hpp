#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/core/units.hpp"
#include "collectives/diagnose/plan/schedule.hpp"
#include "collectives/results/report.hpp"
#include "tool/options/command.hpp"

namespace collbench {

/// What `diagnose` is told besides a job's settings. What is empty depends on the cluster.
struct DiagnoseSettings {
  std::optional<Depth> depth;
  std::optional<double> threshold;
  std::optional<Seconds> probe_timeout;
  std::optional<std::uint64_t> probe_bytes;
  std::optional<std::string> exclude_file;
  std::uint64_t seed = 0;
};

std::vector<Option> diagnose_options();
/// Throws UsageError.
DiagnoseSettings parse_diagnose_settings(const Arguments& arguments);

/// Writes the exclude file, if there is one. A failure becomes a finding.
void write_exclude_file(const DiagnoseSettings& settings, Report& report);

}  // namespace collbench
