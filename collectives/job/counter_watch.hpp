#pragma once

#include <optional>

#include "collectives/inventory/counter_checks.hpp"
#include "collectives/job/job.hpp"

namespace collbench {

/// The hosts' error counters, from its making to `check`. Every rank has one, and one
/// rank of each host reads them.
class CounterWatch {
 public:
  explicit CounterWatch(bool reports_for_host);

  /// Adds to the report what the counters of all hosts show.
  void check(const Job& job) const;

 private:
  std::optional<Counters> before_;
};

}  // namespace collbench
