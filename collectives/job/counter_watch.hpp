#pragma once

#include <optional>

#include "collectives/inventory/counter_checks.hpp"
#include "collectives/job/job.hpp"

namespace collbench {

/// Watches the hosts' error counters from its construction until `check`. Every rank has a watch,
/// and one rank of each host reads the counters.
class CounterWatch {
 public:
  explicit CounterWatch(bool reports_for_host);

  /// Adds to the report what the counters of all hosts show.
  void check(const Job& job) const;

 private:
  std::optional<Counters> before_;
};

}  // namespace collbench
