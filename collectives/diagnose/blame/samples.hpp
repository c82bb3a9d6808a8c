#pragma once

#include <span>
#include <vector>

#include "collectives/diagnose/blame/fabric.hpp"
#include "collectives/results/diagnosis.hpp"

namespace collbench {

/// Whether the row says anything of a path. Timing small messages shows only that it is dead.
inline bool is_judged(const PairMeasurement& row) {
  return !is_inside_host(row) && row.status != PairStatus::failed && !row.loaded_latency_us;
}

/// What one round measured from one port to another. Speeds are in GB/s, and 0 is unknown.
struct Sample {
  const PairMeasurement* row = nullptr;  // the worst, when several ranks share the ports
  Path path;
  double speed = 0;
  double low_speed = 0;            // of its second slowest timing: any host may stall once
  double usual = 0;                // of comparable samples
  bool is_in_slower_tier = false;  // so a slow host may not show in it
  bool lacked_cpu = false;         // waiting for a processor may be why it is slow

  double share() const { return speed / usual; }
  bool is_retest() const { return row->retest; }
  int round() const { return row->round.value_or(0); }
};

/// Samples that are compared only among themselves, and are slower than another such class.
struct Tier {
  Index rail = 0;
  std::size_t distance = 0;  // 0: the rail is slower than the other rails
  double speed = 0;
  double faster_speed = 0;
};

/// By design a rail has at least half the speed of the others: it shares an adapter, or is older.
inline constexpr double kSlowestRailByDesign = 0.4;

struct Miscabled {
  Index port;
  Index listed;                 // the leaf that the topology gives
  std::vector<Index> measured;  // the leaves that fit the probes
};

/// One test's samples, each with the speed that it is compared with.
struct Samples {
  /// The result points into the rows. They must all be between hosts, or all inside them.
  Samples(std::span<const PairMeasurement* const> rows, const Topology& topology, double threshold);

  bool is_fast(const Sample& sample) const { return sample.speed > (1 - threshold) * sample.usual; }
  /// For each port, the ways in which it has shown its full speed.
  std::vector<Ways> proven_ways() const;

  Fabric fabric;
  std::vector<Sample> all;   // those of one link are together, by direction and then by round
  double noise = 0;          // a shortfall under this share may well be chance
  double threshold = 0;      // the given one, or `noise` if that is more
  double crowded_floor = 1;  // the share of the usual speed that congestion alone may leave
  std::vector<Tier> tiers;
  std::vector<Miscabled> miscabled;
};

/// The most pairs in a round that leave uplinks free, when the switches are not known.
inline std::size_t most_quiet_pairs(std::size_t sites) {
  return std::max<std::size_t>(sites / 32, 1);
}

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

inline std::pair<Index, Index> link_of(const Sample& sample) {
  return std::minmax(sample.path.from, sample.path.to);
}

}  // namespace collbench
