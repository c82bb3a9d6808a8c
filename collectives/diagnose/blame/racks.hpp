#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "collectives/diagnose/blame/channels.hpp"

namespace collbench {

/// The speed between two sites, the lower index first.
struct Edge {
  SiteIndex low;
  SiteIndex high;
  double gbytes_s;
};

/// A number for each site; sites with the same number are one group.
using GroupOfSite = std::vector<std::size_t>;

/// The speeds of the edges inside each group and between each two, the lower group first.
using Blocks = std::map<std::pair<std::size_t, std::size_t>, std::vector<double>>;
Blocks blocks_of(std::span<const Edge> edges, const GroupOfSite& groups);

/// Groups the sites that reach each other at about the top speed of the fabric. A slow host
/// ends up alone, and a slow link does not split a group that has other paths.
GroupOfSite fast_groups(std::size_t site_count, std::span<const Edge> edges, double threshold);

}  // namespace collbench
