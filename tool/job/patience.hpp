#pragma once

#include <functional>
#include <string>

#include "collectives/control/watchdog.hpp"

namespace collbench {

/// Runs a step that comes before the watchdog exists, such as asking a driver that may hang. It
/// says what it waits for, and ends the process at the start time-out or on a stop signal, which
/// must already be blocked.
void run_with_patience(const std::string& awaited, const Timeouts& timeouts,
                       const std::function<void()>& step);

}  // namespace collbench
