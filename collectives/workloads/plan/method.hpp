#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "collectives/core/units.hpp"
#include "collectives/workloads/case.hpp"

namespace collbench {

enum class Timing : std::uint8_t { pipelined, isolated };

inline constexpr std::array<Named<Timing>, 2> kTimings{
    {{Timing::pipelined, "pipelined"}, {Timing::isolated, "isolated"}}};

/// The most calls of one case that a user may ask for.
inline constexpr std::uint64_t kMostCalls = 100'000'000;

/// How each case is timed and checked.
struct Method {
  Timing timing = Timing::pipelined;
  CheckMode check = CheckMode::ends;
  std::optional<std::uint64_t> iterations;  // exact numbers of calls; adaptive when empty
  std::optional<std::uint64_t> warmup;
  double precision = 0.02;
  Seconds budget{0.015};
  std::uint64_t seed = 0;
  bool measures_overlap = false;
  bool skips_refusals = false;  // a call that the forced algorithm cannot run is no failure

  /// Filling and checking around every call leaves nothing to pipeline.
  Timing real_timing() const { return check == CheckMode::every ? Timing::isolated : timing; }
};

}  // namespace collbench
