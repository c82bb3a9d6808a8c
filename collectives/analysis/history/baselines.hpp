#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/analysis/history/series.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

inline constexpr double kDefaultThreshold = 0.1;

/// What a run is compared with.
struct Baselines {
  std::vector<Report> reports;
  double threshold = kDefaultThreshold;  // a fraction of the baseline's time
  /// Runs that failed a comparison. They date a slowdown, and are baselines once it is accepted.
  std::vector<Report> slow_runs;
  std::optional<std::string> since;   // UTC
  std::vector<std::string> left_out;  // on reading; each a file and the reason
  bool are_a_history = false;         // they came from folders, and none was named
};

/// A report's file, or else its start.
std::string launch_name(const Report& report);

struct BaselineChoice {
  Runs used;  // empty when the new run is the first of its cluster, or since `since`
  Runs slow;
  std::vector<std::string> left_out;  // each a name and the reason
  bool are_later = false;             // than the new launches
};

/// Leaves out the baselines that failed, those of another rank count or timing mode, those before
/// `since`, a history's other clusters, and copies of one another or of a new launch. Those that
/// are later, or of another series or kind of memory, are used only if there is no other. The new
/// results need not be measured yet. Throws UsageError, with the reason, when the new launches
/// differ in those ways or no baseline fits.
BaselineChoice choose_baselines(std::span<const Report> fresh, const Baselines& baselines);

}  // namespace collbench
