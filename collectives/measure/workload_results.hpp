#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "collectives/measure/result_builder.hpp"
#include "collectives/workloads/workload.hpp"

namespace collbench {

/// On rank 0: collects what all ranks measure of a workload, and decides what they do next.
class WorkloadResults {
 public:
  WorkloadResults(const Workload& workload, const Method& method, const Capabilities& capabilities,
                  const std::function<void(Measurement)>& on_wrong);

  /// Takes each world rank's support for each case. One case that cannot run skips them all.
  Instruction begin(const std::vector<std::optional<std::vector<Support>>>& supports);

  /// Takes each world rank's readings of `done`.
  Instruction add(const Instruction& done, std::vector<std::optional<WorkloadReadings>> readings);

  WorkloadMeasurement measurement() const;

 private:
  void add_passes(const Instruction& done,
                  const std::vector<std::optional<WorkloadReadings>>& readings,
                  SamplingPolicy::State& state);

  const std::function<void(Measurement)>& on_wrong_;
  SamplingPolicy policy_;
  std::vector<ResultBuilder> cases_;
  std::vector<double> samples_us_;
  std::vector<double> communication_us_;
  Clock::time_point instructed_at_;
};

}  // namespace collbench
