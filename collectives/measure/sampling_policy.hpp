#pragma once

#include "collectives/measure/instructions.hpp"
#include "collectives/workloads/plan/method.hpp"

namespace collbench {

/// Decides, on rank 0, what the ranks do next in one case.
class SamplingPolicy {
 public:
  static constexpr std::uint64_t kFewestSamples = 10;

  /// How the case stands after an instruction.
  struct State {
    double call_us = 0;  // in a first call or a warm-up, on the slowest rank
    Seconds took{0};     // that instruction, with its filling and checking
    std::uint64_t samples = 0;
    bool precise = false;
    bool wrong = false;
  };

  SamplingPolicy(const Method& method, bool has_phases, bool repeats)
      : method_(method), has_phases_(has_phases), repeats_(repeats) {}

  /// What follows `done`.
  Instruction next(const Instruction& done, const State& state);

 private:
  Microseconds sample_length() const;
  std::uint64_t warm_up_calls(double call_us) const;
  Instruction after_warm_up(const Instruction& done, double call_us);
  Instruction first_round();
  Instruction after_round(const Instruction& done, const State& state);

  const Method& method_;
  bool has_phases_;
  bool repeats_;
  double call_us_ = 0;
  Seconds spent_{0};
};

}  // namespace collbench
