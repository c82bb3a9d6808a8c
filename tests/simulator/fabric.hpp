#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "collectives/results/topology.hpp"

namespace collbench::simulation {

struct Shape {
  std::size_t hosts = 32;
  std::size_t rails = 1;
  std::size_t hosts_per_leaf = 8;
  std::size_t uplinks_per_leaf = 8;  // with fewer than it has adapters, a leaf is oversubscribed
  bool rail_optimised = true;        // a rack has a leaf for each rail, or else one for all
  int layers = 2;                    // 1 is a single switch
  std::size_t spines = 8;            // in each pod, and as many switches in the third layer
  std::size_t racks_per_pod = 4;     // with three layers
  double uplink_speed = 1;           // as a multiple of an adapter's
  double partial_racks = 0.25;       // the share of racks of which the job has only some hosts
  bool shuffled = true;              // or else the hosts fill one rack after another
};

struct Cable {
  std::size_t lower = 0;  // switches
  std::size_t upper = 0;
};

/// A job's hosts and the switches between them, all healthy. Rank = host x rails + rail.
class Fabric {
 public:
  Fabric(const Shape& shape, std::uint64_t seed);
  /// The job has those hosts of a real fabric that have the most common number of adapters.
  explicit Fabric(const Topology& real);

  const std::vector<std::string>& hosts() const { return hosts_; }
  std::size_t rails() const { return ports_.size() / hosts_.size(); }
  std::size_t ranks() const { return ports_.size(); }
  std::size_t rank_of(std::size_t host, std::size_t rail) const { return (host * rails()) + rail; }
  std::size_t leaf_of(std::size_t rank) const { return leaf_of_[rank]; }
  std::vector<std::size_t> ranks_on(std::size_t leaf) const;

  const std::vector<Switch>& switches() const { return topology_.switches; }
  const std::vector<Cable>& cables() const { return cables_; }
  /// The cables from a switch to the next layer.
  const std::vector<std::size_t>& uplinks_of(std::size_t lower) const { return uplinks_[lower]; }
  double uplink_speed() const { return uplink_speed_; }

  /// What each rank knows of itself: its host, adapter and GUID, but not its leaf.
  std::vector<Attachment> attachments() const;
  /// As ibnetdiscover shows it, before any fault.
  const Topology& true_topology() const { return topology_; }
  /// As Slurm has it: each host is under the leaf of its first adapter, and no cable is counted.
  Topology slurm_topology() const;

 private:
  Topology topology_;
  std::vector<std::string> hosts_;
  std::vector<Attachment> ports_;  // by rank
  std::vector<std::size_t> leaf_of_;
  std::vector<Cable> cables_;
  std::vector<std::vector<std::size_t>> uplinks_;
  double uplink_speed_ = 1;
};

}  // namespace collbench::simulation
