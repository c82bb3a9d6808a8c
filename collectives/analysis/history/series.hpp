#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/analysis/history/shifts.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

using Runs = std::vector<const Report*>;

/// The label that always tells one series from another.
inline constexpr std::string_view kClusterLabel = "cluster";

/// A shorter series is not searched for steps.
inline constexpr std::size_t kFewestRuns = 7;

std::optional<std::string> cluster_of(const Report& report);

/// Oldest first. Runs with no start keep their order, before the rest.
void sort_by_start(Runs& runs);

/// Whether they hold the same measurements, as a run and its saved comparison do.
bool same_launch(const Report& first, const Report& second);

/// For each run, oldest first, a name that it shares with the runs that are like it: "nccl, 16
/// ranks, cluster=east". Besides the cluster, a label counts when its values take turns among
/// runs that are otherwise alike. One that moves on to new values, such as a commit, is a change
/// within a series.
std::vector<std::string> series_names(const Runs& runs);

/// One case in several runs. A time's `launch` is its run's place among them.
struct CaseHistory {
  const Result* result = nullptr;  // the latest
  std::vector<LaunchTime> times;
};

/// The timed cases, by sweep and size. Times are medians, unless some run has only a mean: other
/// tools give no more. A case that was measured again counts by its best time.
std::vector<CaseHistory> match_cases(const Runs& runs);

/// "all_reduce/sum/float32/out/world from 1 MiB to 64 MiB and barrier/world".
std::string describe_cases(std::span<const Result* const> results);

}  // namespace collbench
