#pragma once

#include <string_view>

#include "collectives/results/report.hpp"

namespace collbench {

/// A fault if an error blames the host, and unknown after any other error.
Health health_of(const Report& report);

/// With the verdict's word in front of the text, and the whole cut to under 80 bytes.
Health make_health(HealthVerdict verdict, std::string_view text, std::string_view ending = {});

}  // namespace collbench
