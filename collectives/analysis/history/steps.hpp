#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "collectives/analysis/history/change_points.hpp"
#include "collectives/analysis/history/series.hpp"

namespace collbench {

struct CaseMove {
  std::size_t index = 0;  // among the cases
  double before_us = 0;
  double after_us = 0;
};

/// A step or a drift that some cases share.
struct LevelChange {
  Transition when;  // in runs
  bool is_slower = false;
  std::vector<CaseMove> moves;  // the largest first
};

/// The changes of about 5% or more in the history of like runs, oldest first. Cases that move
/// together are pooled, to find smaller changes and to date them better. `latest_change`
/// is the run in which the environment last changed.
std::vector<LevelChange> find_level_changes(std::span<const CaseHistory> cases,
                                            std::optional<std::size_t> latest_change);

}  // namespace collbench
