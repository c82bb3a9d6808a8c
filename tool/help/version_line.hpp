#pragma once

#include <string>

namespace collbench {

/// "collbench 0.2.0 (commit 0123456789ab)", without the brackets if the commit is not known.
std::string version_line();

}  // namespace collbench
