#include "collectives/core/version.hpp"

namespace collbench {

std::string_view version() { return COLLBENCH_VERSION; }

}  // namespace collbench
