#pragma once

#include <map>

#include "collectives/devices/stopwatch.hpp"
#include "collectives/measure/instructions.hpp"
#include "collectives/measure/rank_workload.hpp"
#include "collectives/workloads/plan/method.hpp"

namespace collbench {

/// Executes instructions on one rank. It decides nothing, so the ranks cannot disagree.
class Sampler {
 public:
  Sampler(const Workload& workload, const std::vector<OwnGroup>& groups,
          const RankResources& resources, const Method& method);

  WorkloadReadings execute(const Instruction& instruction);

  /// Of the latest pass over several steps.
  const std::vector<StepSpan>& spans() const { return spans_; }

 private:
  bool checks() const { return method_.check != CheckMode::off; }
  BufferSet last_set() const { return checks() ? BufferSet::checked : BufferSet::timed; }

  void first_call();
  void warm_up(std::uint64_t calls);
  void profile();
  void sample(std::uint64_t samples, std::uint64_t calls);
  void sample_back_to_back(std::uint64_t samples, std::uint64_t calls);

  void prepare();
  void inspect();
  void time_alone(const Queue::Work& work, std::uint64_t calls = 1);
  void read_spans();
  void time_checked(const Queue::Work& work);

  /// `calls` calls back to back, the last one on the given buffers and the rest on the timed ones.
  Queue::Work batch(std::uint64_t calls, BufferSet last);
  /// The same, as a graph if the case asks for one. The calls must have been warmed up.
  const Queue::Work& replay(std::uint64_t calls, BufferSet last, std::uint64_t copy = 0);
  /// The work of each sample of a round. The last one ends in the checked call.
  std::vector<const Queue::Work*> round_of(std::uint64_t samples, std::uint64_t calls);

  const Workload& workload_;
  const Method& method_;
  Queue& main_queue_;
  Progress& progress_;
  RankWorkload own_;
  Stopwatch stopwatch_;
  std::map<std::tuple<std::uint64_t, BufferSet, std::uint64_t>, Queue::Work> replays_;
  std::uint64_t next_call_ = 0;
  WorkloadReadings readings_;
  std::vector<StepSpan> spans_;
};

}  // namespace collbench
