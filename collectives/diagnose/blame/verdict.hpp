#pragma once

#include <string_view>

#include "collectives/results/report.hpp"

namespace collbench {

/// The test of two ranks of one host, in a diagnosis of several hosts.
inline constexpr std::string_view kInsideTest = "probe inside a host";

/// Replaces the report's verdict by the fewest causes that explain its `pairs`, under the depth and
/// threshold of its `diagnosis`, and fills in the rest of that. If the report's `topology` has no
/// source, it gets the groups that the probes show.
void judge_pairs(Report& report);

/// Lists in the report's `diagnosis` each host that an error blames alone: by the verdict, or for a
/// hardware fault, a lost rank, a hang or wrong data.
void update_drain_list(Report& report);

/// Those of the report's topology; or else one for each of its ranks, or for each host of its logs.
std::vector<Attachment> attachments_of(const Report& report);

}  // namespace collbench
