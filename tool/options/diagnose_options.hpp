#pragma once

#include <vector>

#include "collectives/diagnose/diagnose.hpp"
#include "tool/options/command.hpp"

namespace collbench {

std::vector<Option> diagnose_options();
/// Throws UsageError.
DiagnoseSettings parse_diagnose_settings(const Arguments& arguments);
/// The file that --topology names. Only rank 0 needs it.
std::optional<Topology> read_topology(const Arguments& arguments);

}  // namespace collbench
