#pragma once

#include <set>
#include <vector>

#include "collectives/diagnose/blame/faults.hpp"

namespace collbench {

/// Two sites: hosts, or ranks for probes inside a host. The first sends first.
struct Pairing {
  Index first;
  Index second;
  std::set<int> rails = {};  // empty: all
  ProbeLoad load = ProbeLoad::pairs;
  bool times_latency = false;  // while the other pairs send, in place of sending
};

struct Round {
  int number = 0;
  bool retest = false;
  std::vector<Pairing> pairings;  // no site is in two
};

/// The parts that are known to be dead. A probe through one would only wait for its deadline.
class DeadParts {
 public:
  DeadParts() = default;
  explicit DeadParts(const Assessment& assessment);

  /// Leaves out the pairing's dead rails, unless `suspect` is why. Returns whether any is left.
  bool narrow(Pairing& pairing, const std::optional<Part>& suspect = {}) const;

 private:
  std::optional<Fabric> fabric_;  // with the groups that the parts refer to
  std::set<Part> parts_;
};

/// One path for each rail of the pairing.
std::vector<Path> paths_of(const Fabric& fabric, const Pairing& pairing);

}  // namespace collbench
