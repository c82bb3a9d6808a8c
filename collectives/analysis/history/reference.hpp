#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "collectives/analysis/history/series.hpp"

namespace collbench {

enum class RunRole : std::uint8_t {
  baseline,
  slow,  // it failed a comparison: it dates a slowdown, but sets no level
  fresh,
};

/// What one case of the new launches is compared with.
struct Reference {
  /// The baselines are the latest runs, moved to the case's best level, without the odd ones.
  CaseTimes times;
  /// Where a slowdown that the new launches share began: at them, or earlier.
  std::size_t first_slow_run = 0;
  bool is_gradual = false;
  /// Set while the history shows a slowdown over the threshold. A time over this is part of it.
  std::optional<double> lasting_limit_us;
};

/// `roles` has each run's, oldest first and the new ones last. Every case is in a baseline and in
/// a new run. `latest_change` is the run in which the environment last changed.
std::vector<Reference> choose_references(std::span<const CaseHistory> cases,
                                         std::span<const RunRole> roles,
                                         std::optional<std::size_t> latest_change,
                                         double threshold);

}  // namespace collbench
