#pragma once

#include <string_view>

#include "reporters/readers/logged_test.hpp"

namespace collbench::logs {

/// Tells the JSON of nccl-tests' -J from ours.
bool is_nccl_tests_json(std::string_view json);

/// Reads a file that a kill cut short too. Throws UsageError.
LoggedTest read_nccl_tests_json(std::string_view json);

}  // namespace collbench::logs
