#pragma once

#include <filesystem>
#include <string_view>

#include "collectives/results/report.hpp"

namespace collbench {

/// The variables that affect collectives, by allow-list, without any that look like secrets.
/// Those of NCCL's configuration files under `root` are among them.
Properties collective_variables(const std::filesystem::path& root = "/");

/// Those of `collective_variables` that should be set on every host or on none.
Properties variables_to_compare(const std::filesystem::path& root = "/");

/// Whether one of those should also have the same value on every host.
bool must_have_one_value(std::string_view variable);

}  // namespace collbench
