#pragma once

#include <map>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// The part of a fabric that a job uses. The result has the job's attachments in their order, each
/// with the leaf that the fabric gives it, and the switches above those leaves. `node_names` has
/// Slurm's name for each host that it calls by another name.
Topology place_in(const Topology& fabric, std::vector<Attachment> job,
                  const Properties& node_names);

/// For each leaf, the groups that it is in: itself, then its pod, and so on upwards. Switches that
/// share a parent are one group, named after their parents. A group that has every leaf is left
/// out, unless it is the leaf itself.
std::map<std::string, std::vector<std::string>> groups_above(const Topology& topology);

}  // namespace collbench
