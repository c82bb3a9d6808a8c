#include "collectives/measure/sampling_policy.hpp"

#include <algorithm>
#include <cmath>

namespace collbench {
namespace {

/// Bounds a control message, and a GPU's events.
constexpr std::uint64_t kMostSamplesPerRound = 1000;
/// Bounds a captured graph.
constexpr std::uint64_t kMostCallsPerSample = 10000;
constexpr std::uint64_t kMostAdaptiveSamples = 100000;

std::uint64_t how_many_fit(Microseconds room, double each_us, std::uint64_t least,
                           std::uint64_t most) {
  const double fit = std::ceil(room.count() / std::max(each_us, 1e-3));
  return static_cast<std::uint64_t>(std::clamp(fit, double(least), double(most)));
}

/// The most calls per sample that divide the calls into at least ten equal samples.
std::uint64_t equal_batch(std::uint64_t calls) {
  std::uint64_t batch =
      std::clamp<std::uint64_t>(calls / SamplingPolicy::kFewestSamples, 1, kMostCallsPerSample);
  while (calls % batch != 0) --batch;
  return batch;
}

}  // namespace

/// Long enough that reading the clock, and the ranks' uneven start, do not show.
Microseconds SamplingPolicy::sample_length() const {
  return std::min<Microseconds>(method_.budget / 100, std::chrono::milliseconds(2));
}

Instruction SamplingPolicy::next(const Instruction& done, const State& state) {
  switch (done.kind) {
    case Instruction::Kind::first_call:
      if (method_.warmup == 0) return after_warm_up(done, state.call_us);
      return {Instruction::Kind::warm_up, 1, warm_up_calls(state.call_us)};
    case Instruction::Kind::warm_up:
      return after_warm_up(done, state.call_us);
    case Instruction::Kind::profile:
      return first_round();
    case Instruction::Kind::sample:
      return after_round(done, state);
    default:
      return {};
  }
}

/// The first call is usually the slowest, so a count that is based on it is not too high.
std::uint64_t SamplingPolicy::warm_up_calls(double call_us) const {
  if (method_.warmup) return *method_.warmup;
  if (method_.check == CheckMode::every) return 1;
  return how_many_fit(2 * sample_length(), call_us, 1, kMostCallsPerSample);
}

Instruction SamplingPolicy::after_warm_up(const Instruction& done, double call_us) {
  call_us_ = call_us;
  const std::uint64_t enough = warm_up_calls(call_us);
  if (2 * done.calls < enough) return {Instruction::Kind::warm_up, 1, enough};
  return has_phases_ ? Instruction{Instruction::Kind::profile} : first_round();
}

Instruction SamplingPolicy::first_round() {
  const bool pipelined = method_.real_timing() == Timing::pipelined;
  if (method_.iterations) {
    const std::uint64_t calls = pipelined ? equal_batch(*method_.iterations) : 1;
    return {Instruction::Kind::sample, std::min(*method_.iterations / calls, kMostSamplesPerRound),
            calls};
  }
  if (pipelined) {
    return {Instruction::Kind::sample, kFewestSamples,
            how_many_fit(sample_length(), call_us_, 1, kMostCallsPerSample)};
  }
  // Single calls are taken in numbers from the start, so that their tails can be reported.
  const bool cheap = method_.check != CheckMode::every;
  return {Instruction::Kind::sample,
          how_many_fit(kFewestSamples * sample_length(), call_us_, kFewestSamples,
                       cheap ? kMostSamplesPerRound : kFewestSamples)};
}

Instruction SamplingPolicy::after_round(const Instruction& done, const State& state) {
  spent_ += state.took;
  std::uint64_t more = 0;
  if (method_.iterations) {
    more = *method_.iterations / done.calls - state.samples;
  } else if (!state.precise && !state.wrong && state.samples < kMostAdaptiveSamples) {
    const double sample_us = Microseconds(state.took).count() / double(done.samples);
    more = how_many_fit(method_.budget - spent_, sample_us, 0, state.samples);
    // The checked call has to follow another.
    if (more == 1) more = 2;
  }
  if (more == 0) return repeats_ ? Instruction{Instruction::Kind::repeat} : Instruction{};
  if (more > kMostSamplesPerRound) more = std::min(kMostSamplesPerRound, more - 2);
  return {Instruction::Kind::sample, more, done.calls};
}

}  // namespace collbench
