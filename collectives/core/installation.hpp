#pragma once

#include <filesystem>
#include <optional>

namespace collbench {

/// The folder above the one that holds this program: /usr for /usr/bin/collbench.
std::filesystem::path own_prefix();

/// The Python environment's folder of packages, if pip installed this program.
std::optional<std::filesystem::path> own_site_packages();

}  // namespace collbench
