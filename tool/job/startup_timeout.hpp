#pragma once

#include <functional>
#include <string>

#include "collectives/control/watchdog.hpp"

namespace collbench {

/// Runs a step that comes before the watchdog exists, such as asking a driver that may hang, and
/// says what it waits for. At the start time-out, or on a stop signal (which must already be
/// blocked), it tells `on_failure` and ends the process.
void run_with_timeout(const std::string& awaited, const Timeouts& timeouts,
                      const std::function<void()>& step,
                      const std::function<void(const Error&)>& on_failure);

}  // namespace collbench
