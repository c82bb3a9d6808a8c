#pragma once

#include <string_view>

namespace collbench {

/// Whether an environment variable may hold a key or a login, and so stays out of reports.
bool looks_secret(std::string_view name, std::string_view value);

}  // namespace collbench
