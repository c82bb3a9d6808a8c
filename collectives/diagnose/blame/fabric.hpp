#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "collectives/diagnose/blame/channels.hpp"

namespace collbench {

struct Rack {
  std::vector<SiteIndex> sites;
  double best_far_gbytes_s = 0;  // to the other rack that it reaches best; 0 is unknown
};

/// A fabric in which the pairs that join racks are all slower than those inside one.
struct Tiers {
  std::vector<Rack> racks;
  double far_gbytes_s = 0;
  std::vector<SiteIndex> loners;  // far from every other site
};

/// At most half of the sites, faster among themselves than all other pairs, which agree.
struct FastMinority {
  std::vector<SiteIndex> sites;
  double gbytes_s = 0;
};

struct Fabric {
  std::vector<bool> sound;  // by site: it reaches some others at the top speed
  double near_gbytes_s = 0;
  double threshold = 0;  // the given one, or more on a noisy fabric
  std::optional<Tiers> tiers;
  std::optional<FastMinority> fast_minority;
  std::map<int, double> slow_rails;  // slow on every host, with their share of the others' speed
};

/// Works out which channels are comparable, and gives each its expected figures.
Fabric survey_fabric(std::size_t site_count, std::span<Channel> channels, double threshold);

}  // namespace collbench
