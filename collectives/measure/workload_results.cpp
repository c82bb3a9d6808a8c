#include "collectives/measure/workload_results.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {

namespace {

SamplingPolicy policy_for(const Workload& workload, const Method& method) {
  const bool has_phases =
      workload.steps.size() == 1 && workload.steps.front().what.collective->takes(kHasPhases);
  const bool has_random_data = std::ranges::any_of(
      workload.steps, [](const Step& step) { return step.what.data == DataKind::random; });
  return {method, has_phases, has_random_data && method.check != CheckMode::off};
}

}  // namespace

WorkloadResults::WorkloadResults(const Workload& workload, const Method& method,
                                 const Capabilities& capabilities,
                                 const std::function<void(Measurement)>& on_wrong)
    : on_wrong_(on_wrong), policy_(policy_for(workload, method)) {
  for (const Step& step : workload.steps) {
    steps_.emplace_back(step.what, workload.layouts[step.layout], method, capabilities);
  }
}

Instruction WorkloadResults::begin(
    const std::vector<std::optional<std::vector<Support>>>& supports) {
  std::vector<Support> least(steps_.size());
  for (const auto& of_rank : supports) {
    for (std::size_t step = 0; of_rank && step < steps_.size(); ++step) {
      if ((*of_rank)[step].level > least[step].level) least[step] = (*of_rank)[step];
    }
  }
  const auto unsupported = std::ranges::find(least, Support::Level::unsupported, &Support::level);
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    steps_[step].set_support(unsupported == least.end() ? least[step] : *unsupported);
  }
  return unsupported == least.end() ? Instruction{Instruction::Kind::first_call} : Instruction();
}

Instruction WorkloadResults::add(const Instruction& done,
                                 std::vector<std::optional<WorkloadReadings>> readings) {
  for (const auto& of_rank : readings) {
    if (!of_rank || !of_rank->refusal) continue;
    for (ResultBuilder& step : steps_) {
      step.set_support({Support::Level::unsupported, *of_rank->refusal});
    }
    return {};
  }
  SamplingPolicy::State state{.took = Clock::now() - instructed_at_, .precise = true};
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    std::vector<Readings> by_rank(readings.size());
    for (std::size_t rank = 0; rank < readings.size(); ++rank) {
      if (readings[rank] && !readings[rank]->steps.empty()) {
        by_rank[rank] = std::move(readings[rank]->steps[step]);
      }
    }
    const bool was_wrong = steps_[step].wrong();
    steps_[step].add(done, by_rank, state);
    if (steps_[step].wrong() && !was_wrong) on_wrong_(steps_[step].measurement());
  }
  if (done.kind == Instruction::Kind::sample && steps_.size() > 1) {
    std::vector<double> slowest_us;
    for (const auto& of_rank : readings) {
      if (of_rank) keep_slowest(slowest_us, of_rank->samples_us);
    }
    append(samples_us_, std::move(slowest_us));
  }
  instructed_at_ = Clock::now();
  return policy_.next(done, state);
}

WorkloadMeasurement WorkloadResults::measurement() const {
  WorkloadMeasurement measurement;
  for (const ResultBuilder& step : steps_) measurement.steps.push_back(step.measurement());
  measurement.samples_us = steps_.size() > 1 ? samples_us_ : measurement.steps.front().samples_us;
  return measurement;
}

}  // namespace collbench
