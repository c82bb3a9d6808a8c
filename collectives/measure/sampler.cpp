#include "collectives/measure/sampler.hpp"

#include <cmath>
#include <utility>

#include "collectives/core/statistics.hpp"

namespace collbench {
namespace {

void add_sample(Readings& readings, Microseconds time, std::uint64_t calls = 1) {
  const double time_ns = std::max(1e3 * time.count(), 0.0);
  readings.samples_ns.push_back(static_cast<std::uint64_t>(std::llround(time_ns)));
  readings.calls_per_sample = calls;
}

}  // namespace

Sampler::Sampler(const Workload& workload, const std::vector<OwnGroup>& groups,
                 const RankResources& resources, const Method& method)
    : workload_(workload),
      method_(method),
      main_queue_(resources.device.main_queue()),
      progress_(resources.progress),
      own_(workload, groups, resources, method.check, method.seed),
      stopwatch_(resources.device, main_queue_) {
  stopwatch_.reserve(2);
}

WorkloadReadings Sampler::execute(const Instruction& instruction) {
  readings_ = {std::vector<Readings>(workload_.cases.size())};
  switch (instruction.kind) {
    case Instruction::Kind::first_call:
      first_call();
      break;
    case Instruction::Kind::warm_up:
      warm_up(instruction.calls);
      break;
    case Instruction::Kind::profile:
      profile();
      break;
    case Instruction::Kind::sample:
      sample(instruction.samples, instruction.calls);
      break;
    case Instruction::Kind::repeat:
      --next_call_;
      time_checked(replay(1, BufferSet::checked));
      break;
    case Instruction::Kind::stop:
      break;
  }
  return std::move(readings_);
}

void Sampler::first_call() {
  if (!checks()) {
    for (auto& own : own_.cases()) own.operation().prepare(0);
  }
  time_checked(batch(1, last_set()));
}

void Sampler::warm_up(std::uint64_t calls) {
  if (method_.check != CheckMode::every) return time_alone(batch(calls, BufferSet::timed), calls);
  for (std::uint64_t call = 0; call < calls; ++call) {
    readings_.passes.clear();
    for (Readings& one : readings_.cases) one.samples_ns.clear();
    time_checked(batch(1, BufferSet::checked));
  }
}

/// Only for a workload of one case.
void Sampler::profile() {
  constexpr int kCalls = 3;
  const bool every = method_.check == CheckMode::every;
  PhaseClock& clock = own_.cases().front().phases();
  std::vector<PhaseTime>& phases = readings_.cases.front().phases;
  std::vector<std::vector<double>> times_us;
  for (int call = 0; call < kCalls; ++call) {
    if (every) prepare();
    own_.barrier();
    clock.start();
    own_.run(every ? BufferSet::checked : BufferSet::timed);
    phases = clock.stop();
    if (every) inspect();
    times_us.resize(phases.size());
    for (std::size_t i = 0; i < phases.size(); ++i) times_us[i].push_back(phases[i].median_us);
  }
  for (std::size_t i = 0; i < phases.size(); ++i) phases[i].median_us = median_of(times_us[i]);
}

void Sampler::sample(std::uint64_t samples, std::uint64_t calls) {
  if (method_.check == CheckMode::every) {
    for (std::uint64_t i = 0; i < samples; ++i) time_checked(replay(1, BufferSet::checked));
    return;
  }
  prepare();
  if (method_.timing == Timing::pipelined) {
    sample_back_to_back(samples, calls);
  } else {
    for (const Queue::Work* work : round_of(samples, 1)) time_alone(*work);
  }
  inspect();
}

/// Only for a workload of one case. Nothing but a timestamp lies between two samples, so the
/// checked call follows the others directly.
void Sampler::sample_back_to_back(std::uint64_t samples, std::uint64_t calls) {
  const std::vector<const Queue::Work*> round = round_of(samples, calls);
  stopwatch_.reserve(samples + 1);
  own_.barrier();
  stopwatch_.mark(0);
  for (std::uint64_t i = 1; i <= samples; ++i) {
    (*round[i - 1])();
    stopwatch_.mark(i);
  }
  for (std::uint64_t i = 0; i < samples; ++i) {
    add_sample(readings_.cases.front(), stopwatch_.between(i, i + 1), calls);
    progress_.tick();
  }
}

void Sampler::prepare() {
  if (!checks()) return;
  progress_.enter(Phase::filling);
  for (auto& own : own_.cases()) own.operation().prepare(next_call_);
  ++next_call_;
}

void Sampler::inspect() {
  if (!checks()) return;
  progress_.enter(Phase::checking);
  for (auto& own : own_.cases()) {
    Inspection inspection = own.operation().inspect();
    Readings& readings = readings_.cases[own.index()];
    ++readings.checked_calls;
    readings.wrong_elements += inspection.wrong_elements;
    if (!readings.inspection || !readings.inspection->failed()) {
      readings.inspection = std::move(inspection);
    }
  }
}

void Sampler::time_alone(const Queue::Work& work, std::uint64_t calls) {
  own_.barrier();
  stopwatch_.mark(0);
  work();
  stopwatch_.mark(1);
  const Microseconds time = stopwatch_.between(0, 1);
  if (workload_.steps.size() == 1) return add_sample(readings_.cases.front(), time, calls);
  read_spans();
}

void Sampler::read_spans() {
  spans_ = own_.spans();
  readings_.passes.push_back(pass_times(workload_, spans_));
  std::map<std::size_t, std::pair<double, double>> total_us_and_calls;
  for (const StepSpan& span : spans_) {
    const Step& step = workload_.steps[span.step];
    auto& [total_us, calls] = total_us_and_calls[step.case_index];
    if (!span.communicates) continue;
    total_us += step.weight * (span.end_us - span.start_us);
    calls += step.weight;
  }
  for (const auto& [index, sums] : total_us_and_calls) {
    add_sample(readings_.cases[index], Microseconds(sums.first / std::max(sums.second, 1.0)));
  }
}

void Sampler::time_checked(const Queue::Work& work) {
  prepare();
  time_alone(work);
  inspect();
}

Queue::Work Sampler::batch(std::uint64_t calls, BufferSet last) {
  return [&own = own_, calls, last] {
    for (std::uint64_t left = calls; left > 0; --left) own.run(left > 1 ? BufferSet::timed : last);
  };
}

/// A graph keeps its addresses, so it takes several to move through all of a case's slots.
std::vector<const Queue::Work*> Sampler::round_of(std::uint64_t samples, std::uint64_t calls) {
  const std::uint64_t copies = (workload_.cases.front().what.slots + calls - 1) / calls;
  std::vector<const Queue::Work*> round;
  for (std::uint64_t i = 1; i < samples; ++i) {
    round.push_back(&replay(calls, BufferSet::timed, i % copies));
  }
  round.push_back(&replay(calls, last_set()));
  return round;
}

const Queue::Work& Sampler::replay(std::uint64_t calls, BufferSet last, std::uint64_t copy) {
  Queue::Work& work = replays_[{calls, last, copy}];
  if (work) return work;
  work = batch(calls, last);
  if (workload_.cases.front().what.graph) {
    progress_.enter(Phase::calling);
    work = [graph = main_queue_.capture(work), &own = own_] {
      own.count_launch();
      graph();
    };
  }
  return work;
}

}  // namespace collbench
