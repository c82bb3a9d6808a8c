#pragma once

#include <functional>
#include <optional>
#include <string>

#include "collectives/control/culprits.hpp"
#include "collectives/control/timings.hpp"

namespace collbench {

/// Runs a step that comes before the watchdog exists and asks a driver, which may hang. It gives up
/// at the start time-out or on a stop signal (which must be blocked), and returns why. The step is
/// then still running, so the process must exit without unwinding.
std::optional<EarlyEnd> ask_drivers(const std::function<void()>& step, int rank,
                                    const std::string& host, const Timeouts& timeouts,
                                    const std::function<void(std::string_view)>& notice);

}  // namespace collbench
