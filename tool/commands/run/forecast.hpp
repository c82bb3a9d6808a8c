#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collectives/workloads/plan/plan.hpp"

namespace collbench {

/// As a number of passes: until the job is stopped.
inline constexpr std::uint64_t kEndlessPasses = UINT64_MAX;

/// How long a plan will take. It starts from typical speeds, and corrects itself as cases finish.
class Forecast {
 public:
  Forecast() = default;
  Forecast(const Plan& plan, const Cluster& cluster, const Repetition& repetition = {});

  /// From the first case to the last, without the start of the job.
  Seconds total() const { return time_left(0, Seconds(0)).value_or(Seconds(0)); }

  /// Once `done` cases of the first pass have taken `elapsed`. Empty when that cannot be said.
  std::optional<Seconds> time_left(std::size_t done, Seconds elapsed) const;
  /// The same from the pace so far alone, for a job that measures each case many times.
  std::optional<Seconds> time_left_in_proportion(std::size_t done, Seconds elapsed) const;

 private:
  std::vector<Seconds> starts_{Seconds(0)};  // of each case, then the end of the pass
  Repetition repetition_;
};

}  // namespace collbench
