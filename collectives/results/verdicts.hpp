#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "collectives/core/names.hpp"

namespace collbench {

// Whether a run's figures are good: against the hardware, the user's rules, and its own start.

enum class Bottleneck : std::uint8_t { network, nvlink, pcie };

inline constexpr std::array<Named<Bottleneck>, 3> kBottlenecks{
    {{Bottleneck::network, "network"}, {Bottleneck::nvlink, "nvlink"}, {Bottleneck::pcie, "pcie"}}};

/// The most bus bandwidth that the links allow a collective on its layout.
struct Ceiling {
  std::optional<double> gbytes_s;
  std::optional<Bottleneck> bottleneck;
  std::string basis;  // how it was derived, or why there is none
};

/// Under this share of its ceiling, a sweep is too slow whatever the hardware.
inline constexpr double kLowestGoodShare = 0.5;

struct SweepCeiling {
  std::string sweep_id;
  std::string collective;
  std::string layout;
  Ceiling ceiling;
  double peak_busbw_gbytes_s = 0;
  std::uint64_t peak_bytes = 0;
  bool on_plateau = false;      // that size is large enough for latency not to matter
  std::optional<double> share;  // the peak over the ceiling
};

struct ExpectationResult {
  std::string rule;     // as it was given: "all_reduce@node=90%"
  std::string subject;  // what was measured: "all_reduce@node sum float32"
  std::string unit;     // "GB/s", "%" (of the ceiling), "us", "GPUs" or "adapters"
  double required = 0;
  std::optional<double> measured;
  bool is_upper_limit = false;
  bool met = false;
};

/// A stretch of a long run. A speed of 1 is that of the same case in the first pass.
struct TimelinePoint {
  double elapsed_s = 0;  // at its end
  std::uint64_t cases = 0;
  double speed = 1;  // the geometric mean
  double lowest_speed = 1;
  std::uint64_t wrong_cases = 0;
};

enum class HealthVerdict : std::uint8_t { healthy, warning, fault, unknown };

inline constexpr std::array<Named<HealthVerdict>, 4> kHealthVerdicts{{
    {HealthVerdict::healthy, "healthy"},
    {HealthVerdict::warning, "warning"},
    {HealthVerdict::fault, "fault"},
    {HealthVerdict::unknown, "unknown"},
}};

struct Health {
  HealthVerdict verdict = HealthVerdict::unknown;
  std::string summary;  // under 80 bytes, to serve as a drain reason
};

}  // namespace collbench
