#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/diagnose/blame/channels.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// The hosts of these ranks in order, or the ranks themselves when they share one host.
std::vector<Site> sites_of(std::span<const RankInfo> ranks);

/// Adds to the report the fewest causes that explain its `pairs`, and fills in the rest of its
/// `diagnosis`. `depth` is "full", "quick" or "logs".
void add_verdict(Report& report, std::span<const Site> sites, const std::string& depth,
                 double threshold);

/// Lists in the report's `diagnosis` each host that an error blames alone: by the verdict, or for a
/// lost rank, a hang or wrong data.
void update_drain_list(Report& report);

/// Whether `add_verdict` makes findings of this kind.
bool is_from_verdict(const Finding& finding);

}  // namespace collbench
