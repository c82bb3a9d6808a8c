#pragma once

#include <string_view>

#include "reporters/readers/logged_test.hpp"

namespace collbench::logs {

/// Tells the list of rows that rccl-tests writes with `-Z json` from a list of our reports.
bool is_rccl_tests_json(std::string_view json);

/// Throws UsageError when no row can be read.
LoggedTest read_rccl_tests_json(std::string_view json);

}  // namespace collbench::logs
