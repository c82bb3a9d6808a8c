#pragma once

#include "collectives/diagnose/blame/faults.hpp"

namespace collbench {

/// The leaves that carry much less than the others when all their hosts send outward at once.
std::vector<Fault> slow_under_load(const Assessment& assessment);

}  // namespace collbench
