#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/analysis/history/baselines.hpp"
#include "reporters/readers/read.hpp"
#include "tool/options/command.hpp"

namespace collbench {

/// --baseline, --threshold and --since.
std::vector<Option> baseline_options();

/// Of a folder it takes the runs that passed, and none of `new_files`. Those that failed only a
/// comparison are its `slow_runs`. Throws UsageError.
Baselines read_baselines(const Arguments& arguments, std::span<const std::string> new_files,
                         const LogFacts& facts = {});

}  // namespace collbench
