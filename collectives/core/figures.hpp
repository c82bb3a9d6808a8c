#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "collectives/core/units.hpp"

namespace collbench {

// Measurements for people to read, each in the unit that suits it. "-" stands for what is unknown.

/// "812 us", "15.2 ms", "3.40 s".
std::string format_time(std::optional<double> time_us);

/// "412 GB/s", "1.25 MB/s".
std::string format_speed(std::optional<double> gbytes_s, int digits = 3);

/// The size that was asked for. A size is rounded down until it divides among the ranks, so one
/// that is just under a power of two stands for that: "1 MiB" for 1048572.
std::uint64_t nominal_size(std::uint64_t bytes);

/// "40 s", "12 min", "2.5 h": no more exact than an estimate is.
std::string format_estimate(Seconds duration);

}  // namespace collbench
