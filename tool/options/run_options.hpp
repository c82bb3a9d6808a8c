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

// What replay shares with run.
std::vector<Option> parallel_options(std::string_view group);
std::optional<Parallelism> parse_parallel_flags(const Arguments& arguments);
Option overlap_option();
Method parse_method(const Arguments& arguments);

}  // namespace collbench
