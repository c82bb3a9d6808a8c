#pragma once

#include <filesystem>

#include "collectives/results/report.hpp"

namespace collbench {

/// The variables that affect collectives, by allow-list, less anything that looks like a secret.
/// Those of NCCL's configuration files under `root` are among them.
Properties collective_variables(const std::filesystem::path& root = "/");

/// Those of `collective_variables` that should be the same on every host.
Properties variables_that_must_agree(const std::filesystem::path& root = "/");

}  // namespace collbench
