#pragma once

#include <vector>

#include "collectives/workloads/plan/run_settings.hpp"
#include "tool/options/command.hpp"

namespace collbench {

std::vector<Option> run_options();
/// What applies when nothing else is given, spelled as on the command line.
Arguments run_defaults();
/// Throws UsageError.
RunSettings parse_run_settings(const Arguments& arguments);

}  // namespace collbench
