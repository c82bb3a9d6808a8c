#pragma once

#include <string>
#include <string_view>

#include "collectives/results/topology.hpp"

namespace collbench {

/// A whole fabric, from any file that docs/topology.md lists; its content tells which. An adapter
/// whose host is not named has an empty `host`. Throws UsageError naming `source` and the line.
Topology parse_topology(std::string_view bytes, const std::string& source);

}  // namespace collbench
