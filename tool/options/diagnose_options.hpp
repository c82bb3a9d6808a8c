#pragma once

#include <vector>

#include "collectives/diagnose/diagnose.hpp"
#include "tool/options/command.hpp"

namespace collbench {

std::vector<Option> diagnose_options();
/// Throws UsageError.
DiagnoseSettings parse_diagnose_settings(const Arguments& arguments);

}  // namespace collbench
