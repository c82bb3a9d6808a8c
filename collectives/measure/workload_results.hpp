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

  /// Takes one rank's support for each case.
  void add_supports(const std::vector<Support>& supports);
  /// When all ranks' supports are in. One case that cannot run skips them all.
  Instruction begin();

  /// Takes one world rank's readings of `done`.
  void add(const Instruction& done, int rank, const WorkloadReadings& readings);
  /// When all ranks' readings of `done` are in.
  Instruction end_round(const Instruction& done);

  WorkloadMeasurement measurement() const;

 private:
  /// The ranks' readings of one instruction, apart from those of the cases.
  struct Round {
    std::optional<std::string> refusal;
    std::vector<double> slowest_pass_us;
    std::vector<double> total_communication_us;
    int ranks_with_passes = 0;
  };

  void add_passes(const Instruction& done, const Round& round, SamplingPolicy::State& state);

  const std::function<void(Measurement)>& on_wrong_;
  SamplingPolicy policy_;
  std::vector<ResultBuilder> cases_;
  std::vector<Support> least_supports_;
  std::vector<bool> is_known_wrong_;
  Round round_;
  std::vector<double> samples_us_;
  std::vector<double> communication_us_;
  Clock::time_point instructed_at_;
};

}  // namespace collbench
