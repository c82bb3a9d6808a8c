#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/results/diagnosis.hpp"

namespace collbench {

/// What gets paired: a host, or one rank when there is only one host.
struct Site {
  std::string host;
  std::optional<int> rank;
};

/// A site's position in the list of sites, where neighbours tend to share a rack.
using SiteIndex = std::size_t;

/// What comes from another tool's log has no round, and one measurement has to be enough.
inline bool could_be_retested(const PairMeasurement& measurement) {
  return measurement.round.has_value();
}

/// All that one test measured from one rank to another.
struct Channel {
  SiteIndex from = 0;
  SiteIndex to = 0;
  const PairMeasurement* evidence = nullptr;  // the first of the gravest

  int attempts = 0;
  int retests = 0;
  int wrong = 0;
  int dead = 0;
  // Noise only slows a measurement, so the best counts. 0 is unknown.
  double gbytes_s = 0;
  double first_gbytes_s = 0;  // sets expectations, which the best of several would inflate
  double worst_gbytes_s = 0;
  std::array<double, 2> best_retests_gbytes_s{};
  double latency_us = 0;

  // What comparable channels achieve, from `survey_fabric`.
  double expected_gbytes_s = 0;
  double expected_latency_us = 0;
  bool far = false;        // it joins two racks
  bool unbridged = false;  // too few pairs are known to tell whether it does

  SiteIndex low() const { return std::min(from, to); }
  SiteIndex high() const { return std::max(from, to); }
  SiteIndex partner_of(SiteIndex site) const { return site == from ? to : from; }
  std::optional<int> rank_at(SiteIndex site) const {
    return site == from ? evidence->from_rank : evidence->to_rank;
  }
  double share() const { return gbytes_s / expected_gbytes_s; }
};

/// The channels of one test, in order of `low()` and `high()`.
struct TestChannels {
  std::string test;
  std::vector<Channel> channels;
};

/// The result points into `measurements`. Those that failed, or join no two sites, are left out.
std::vector<TestChannels> channels_of(std::span<const Site> sites,
                                      std::span<const PairMeasurement> measurements);

/// Calls `visit` with each run of neighbouring items that have the same key.
template <class Item, class Key, class Visit>
void for_each_run(std::span<Item> items, const Key& key, const Visit& visit) {
  for (std::size_t first = 0; first < items.size();) {
    std::size_t end = first + 1;
    while (end < items.size() && key(items[end]) == key(items[first])) ++end;
    visit(items.subspan(first, end - first));
    first = end;
  }
}

inline std::pair<SiteIndex, SiteIndex> site_pair(const Channel& channel) {
  return {channel.low(), channel.high()};
}

}  // namespace collbench
