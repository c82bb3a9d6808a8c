#include "collectives/measure/sampler.hpp"

#include <utility>

#include "collectives/core/statistics.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {

Sampler::Sampler(const OperationContext& context, const Method& method)
    : context_(context), method_(method), operation_(context.the_case.collective->make(context)) {
  context.device.reserve_marks(2);
}

Readings Sampler::execute(const Instruction& instruction) {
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
  return std::exchange(readings_, {});
}

void Sampler::first_call() {
  if (!checks()) operation_->prepare(0);
  time_checked(batch(1, last_lane()));
}

void Sampler::warm_up(std::uint64_t calls) {
  if (method_.check != CheckMode::every) {
    return readings_.samples_us.push_back(time_alone(batch(calls, BufferSet::spare), calls));
  }
  for (std::uint64_t call = 0; call < calls; ++call) {
    readings_.samples_us.clear();
    time_checked(batch(1, BufferSet::checked));
  }
}

void Sampler::profile() {
  constexpr int kCalls = 3;
  const bool every = method_.check == CheckMode::every;
  std::vector<std::vector<double>> times_us;
  for (int call = 0; call < kCalls; ++call) {
    if (every) prepare();
    barrier();
    context_.phases.start();
    batch(1, every ? BufferSet::checked : BufferSet::spare)();
    readings_.phases = context_.phases.stop();
    if (every) inspect();
    times_us.resize(readings_.phases.size());
    for (std::size_t i = 0; i < times_us.size(); ++i) {
      times_us[i].push_back(readings_.phases[i].median_us);
    }
  }
  for (std::size_t i = 0; i < times_us.size(); ++i) {
    readings_.phases[i].median_us = median_of(times_us[i]);
  }
}

void Sampler::sample(std::uint64_t samples, std::uint64_t calls) {
  if (method_.check == CheckMode::every) {
    for (std::uint64_t i = 0; i < samples; ++i) time_checked(replay(1, BufferSet::checked));
    return;
  }
  readings_.samples_us.reserve(samples);
  prepare();
  if (method_.timing == Timing::pipelined) {
    sample_back_to_back(samples, calls);
  } else {
    const Device::Work& spare = replay(1, BufferSet::spare);
    const Device::Work& last = replay(1, last_lane());
    for (std::uint64_t left = samples; left > 0; --left) {
      readings_.samples_us.push_back(time_alone(left > 1 ? spare : last));
    }
  }
  inspect();
}

/// Nothing but a mark lies between two samples, so the checked call follows the others directly.
void Sampler::sample_back_to_back(std::uint64_t samples, std::uint64_t calls) {
  Device& device = context_.device;
  const Device::Work& spare = replay(calls, BufferSet::spare);
  const Device::Work& last = replay(calls, last_lane());
  device.reserve_marks(samples + 1);
  barrier();
  device.mark(0);
  for (std::uint64_t i = 1; i <= samples; ++i) {
    (i < samples ? spare : last)();
    device.mark(i);
  }
  for (std::uint64_t i = 0; i < samples; ++i) {
    readings_.samples_us.push_back(device.between(i, i + 1).count() / static_cast<double>(calls));
    context_.progress.tick();
  }
}

void Sampler::prepare() {
  if (!checks()) return;
  context_.progress.enter(Phase::filling);
  operation_->prepare(next_call_++);
}

void Sampler::inspect() {
  if (!checks()) return;
  context_.progress.enter(Phase::checking);
  Inspection inspection = operation_->inspect();
  ++readings_.checked_calls;
  readings_.wrong_elements += inspection.wrong_elements;
  if (!readings_.inspection || !readings_.inspection->failed()) {
    readings_.inspection = std::move(inspection);
  }
}

void Sampler::barrier() {
  context_.progress.enter(Phase::calling);
  context_.progress.begin_call();
  context_.communicator.barrier();
  context_.device.wait();
}

double Sampler::time_alone(const Device::Work& work, std::uint64_t calls) {
  Device& device = context_.device;
  barrier();
  device.mark(0);
  work();
  device.mark(1);
  return device.between(0, 1).count() / static_cast<double>(calls);
}

void Sampler::time_checked(const Device::Work& work) {
  prepare();
  readings_.samples_us.push_back(time_alone(work));
  inspect();
}

Device::Work Sampler::batch(std::uint64_t calls, BufferSet last) {
  return [&operation = *operation_, &progress = context_.progress, calls, last] {
    for (std::uint64_t left = calls; left > 0; --left) {
      progress.begin_call();
      operation.call(left > 1 ? BufferSet::spare : last);
    }
  };
}

const Device::Work& Sampler::replay(std::uint64_t calls, BufferSet last) {
  Device::Work& work = replays_[{calls, last}];
  if (work) return work;
  work = batch(calls, last);
  if (context_.the_case.graph) {
    context_.progress.enter(Phase::calling);
    work = [graph = context_.device.capture(work), &progress = context_.progress] {
      progress.begin_call();
      graph();
    };
  }
  return work;
}

}  // namespace collbench
