#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/results/comparison.hpp"

namespace collbench {

/// A run's place among the runs that were rendered with it. A step that began at this run is among
/// its findings.
struct History {
  std::string series;                      // names the runs that are like this one
  std::vector<EnvironmentChange> changes;  // since the series' previous run
};

/// One case in the runs that have one value of a label.
struct SideTime {
  std::string value;
  double time_us = 0;
  int launches = 0;
};

struct SideBySideCase {
  std::string case_id;
  std::string sweep_id;
  std::optional<std::uint64_t> bytes;
  std::vector<SideTime> times;
  std::string winner;
  double margin = 0;  // how much longer the second takes, as a fraction
  double noise = 0;   // the margin that noise alone could give
  bool real = false;  // the winner beats every other value by more than the noise
};

/// The winner changes between two sizes of a sweep.
struct Crossover {
  std::string sweep_id;
  std::string winner_below;
  std::string winner_above;
  std::uint64_t below_bytes = 0;
  std::uint64_t above_bytes = 0;
  std::uint64_t bytes = 0;  // interpolated
};

/// From `report --by`.
struct SideBySide {
  std::string label;
  std::vector<std::string> values;
  std::vector<SideBySideCase> cases;  // by sweep and size
  std::vector<Crossover> crossovers;
};

}  // namespace collbench
