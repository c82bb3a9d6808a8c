#include "collectives/measure/workload_results.hpp"

#include <algorithm>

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
    : on_wrong_(on_wrong), policy_(policy_for(workload, method)) {
  for (const PlannedCase& planned : workload.cases) {
    cases_.emplace_back(planned.what, workload.layout_of(planned), method, capabilities);
  }
}

Instruction WorkloadResults::begin(
    const std::vector<std::optional<std::vector<Support>>>& supports) {
  std::vector<Support> least(cases_.size());
  for (const auto& of_rank : supports) {
    for (std::size_t index = 0; of_rank && index < cases_.size(); ++index) {
      if ((*of_rank)[index].level > least[index].level) least[index] = (*of_rank)[index];
    }
  }
  const auto unsupported = std::ranges::find(least, Support::Level::unsupported, &Support::level);
  for (std::size_t index = 0; index < cases_.size(); ++index) {
    cases_[index].set_support(unsupported == least.end() ? least[index] : *unsupported);
  }
  return unsupported == least.end() ? Instruction{Instruction::Kind::first_call} : Instruction();
}

Instruction WorkloadResults::add(const Instruction& done,
                                 std::vector<std::optional<WorkloadReadings>> readings) {
  for (const auto& of_rank : readings) {
    if (!of_rank || !of_rank->refusal) continue;
    for (ResultBuilder& one : cases_) {
      one.set_support({Support::Level::unsupported, *of_rank->refusal});
    }
    return {};
  }
  SamplingPolicy::State state{.took = Clock::now() - instructed_at_, .precise = true};
  for (std::size_t index = 0; index < cases_.size(); ++index) {
    std::vector<Readings> by_rank(readings.size());
    for (std::size_t rank = 0; rank < readings.size(); ++rank) {
      if (readings[rank] && !readings[rank]->cases.empty()) {
        by_rank[rank] = std::move(readings[rank]->cases[index]);
      }
    }
    const bool was_wrong = cases_[index].wrong();
    cases_[index].add(done, by_rank, state);
    if (cases_[index].wrong() && !was_wrong) on_wrong_(cases_[index].measurement());
  }
  add_passes(done, readings, state);
  instructed_at_ = Clock::now();
  return policy_.next(done, state);
}

void WorkloadResults::add_passes(const Instruction& done,
                                 const std::vector<std::optional<WorkloadReadings>>& readings,
                                 SamplingPolicy::State& state) {
  std::vector<double> slowest_us;
  std::vector<double> communication_us;
  double ranks = 0;
  for (const auto& of_rank : readings) {
    if (!of_rank || of_rank->passes.empty()) continue;
    ++ranks;
    slowest_us.resize(of_rank->passes.size());
    communication_us.resize(of_rank->passes.size());
    for (std::size_t pass = 0; pass < slowest_us.size(); ++pass) {
      slowest_us[pass] = std::max(slowest_us[pass], of_rank->passes[pass].total_us);
      communication_us[pass] += of_rank->passes[pass].communication_us;
    }
  }
  if (ranks == 0) return;
  state.call_us = median_of(slowest_us);
  if (done.kind != Instruction::Kind::sample) return;
  append(samples_us_, slowest_us);
  for (const double total_us : communication_us) communication_us_.push_back(total_us / ranks);
  state.samples = samples_us_.size();
}

WorkloadMeasurement WorkloadResults::measurement() const {
  WorkloadMeasurement measurement{.samples_us = samples_us_, .communication_us = communication_us_};
  for (const ResultBuilder& one : cases_) measurement.cases.push_back(one.measurement());
  return measurement;
}

}  // namespace collbench
