#pragma once

#include "collectives/health/settings.hpp"

namespace collbench {

/// Tests this host, and returns within the timeout, whatever its drivers do. The report starts from
/// `run`, and has its `health`. The process must have no other thread.
Report check_health(const HealthSettings& settings, RunInfo run);

}  // namespace collbench
