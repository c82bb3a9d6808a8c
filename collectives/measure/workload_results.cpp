#include "collectives/measure/workload_results.hpp"

#include <algorithm>
#include <utility>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {

namespace {

SamplingPolicy policy_for(const Workload& workload, const Method& method) {
  const bool has_phases =
      workload.steps.size() == 1 && workload.cases.front().what.collective->takes(kHasPhases);
  const bool has_random_data = std::ranges::any_of(workload.cases, [](const PlannedCase& planned) {
    return planned.what.data == DataKind::random;
  });
  return {method, has_phases, has_random_data && method.check != CheckMode::off};
}

}  // namespace

WorkloadResults::WorkloadResults(const Workload& workload, const Method& method,
                                 const Capabilities& capabilities,
                                 const std::function<void(Measurement)>& on_wrong)
    : on_wrong_(on_wrong),
      policy_(policy_for(workload, method)),
      least_supports_(workload.cases.size()),
      is_known_wrong_(workload.cases.size()) {
  for (const PlannedCase& planned : workload.cases) {
    cases_.emplace_back(planned.what, workload.layout_of(planned), method, capabilities);
  }
}

void WorkloadResults::add_supports(const std::vector<Support>& supports) {
  for (std::size_t index = 0; index < cases_.size(); ++index) {
    Support& least = least_supports_[index];
    if (supports.at(index).level > least.level) least = supports[index];
  }
}

Instruction WorkloadResults::begin() {
  const std::vector<Support>& least = least_supports_;
  const auto unsupported = std::ranges::find(least, Support::Level::unsupported, &Support::level);
  for (std::size_t index = 0; index < cases_.size(); ++index) {
    cases_[index].set_support(unsupported == least.end() ? least[index] : *unsupported);
  }
  return unsupported == least.end() ? Instruction{Instruction::Kind::first_call} : Instruction();
}

void WorkloadResults::add(const Instruction& done, int rank, const WorkloadReadings& readings) {
  if (readings.refusal && !round_.refusal) round_.refusal = readings.refusal;
  for (std::size_t index = 0; index < readings.cases.size(); ++index) {
    cases_.at(index).add(done, rank, readings.cases[index]);
  }
  if (readings.passes.empty()) return;
  ++round_.ranks_with_passes;
  round_.slowest_pass_us.resize(readings.passes.size());
  round_.total_communication_us.resize(readings.passes.size());
  for (std::size_t pass = 0; pass < readings.passes.size(); ++pass) {
    double& slowest_us = round_.slowest_pass_us[pass];
    slowest_us = std::max(slowest_us, readings.passes[pass].total_us);
    round_.total_communication_us[pass] += readings.passes[pass].communication_us;
  }
}

Instruction WorkloadResults::end_round(const Instruction& done) {
  const Round round = std::exchange(round_, {});
  if (round.refusal) {
    for (ResultBuilder& one : cases_) {
      one.set_support({Support::Level::unsupported, *round.refusal});
    }
    return {};
  }
  SamplingPolicy::State state{.took = Clock::now() - instructed_at_, .precise = true};
  for (std::size_t index = 0; index < cases_.size(); ++index) {
    cases_[index].end_round(done, state);
    if (!cases_[index].wrong() || is_known_wrong_[index]) continue;
    is_known_wrong_[index] = true;
    on_wrong_(cases_[index].measurement());
  }
  add_passes(done, round, state);
  instructed_at_ = Clock::now();
  return policy_.next(done, state);
}

void WorkloadResults::add_passes(const Instruction& done, const Round& round,
                                 SamplingPolicy::State& state) {
  if (round.ranks_with_passes == 0) return;
  state.call_us = median_of(round.slowest_pass_us);
  if (done.kind != Instruction::Kind::sample) return;
  append(samples_us_, round.slowest_pass_us);
  for (const double total_us : round.total_communication_us) {
    communication_us_.push_back(total_us / round.ranks_with_passes);
  }
  state.samples = samples_us_.size();
}

WorkloadMeasurement WorkloadResults::measurement() const {
  WorkloadMeasurement measurement{.samples_us = samples_us_, .communication_us = communication_us_};
  for (const ResultBuilder& one : cases_) measurement.cases.push_back(one.measurement());
  return measurement;
}

}  // namespace collbench
