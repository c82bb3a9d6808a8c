#pragma once

#include <map>
#include <string>
#include <vector>

#include "collectives/core/progress.hpp"

namespace collbench {

/// Who waits for whom in a job that makes no progress. All ranks are in ascending order.
struct Waits {
  /// Ranks that are behind on some communicator, and are not held up by any other.
  std::vector<int> culprits;
  /// The communicators on which they are behind; with no culprits, those whose members are all
  /// inside one call.
  std::vector<std::string> communicators;
  /// The culprits do wait, but only for each other: they called their groups in different orders.
  bool is_cycle = false;
  /// Ranks that are inside a call which another member has not started.
  std::vector<int> blocked;
};

/// Takes each rank's counts. A rank inside the same call as all its peers is no culprit, even if
/// other groups wait for it: the fault is then in a link or in the library.
Waits find_waits(const std::map<int, std::vector<CallCounts>>& ranks);

}  // namespace collbench
