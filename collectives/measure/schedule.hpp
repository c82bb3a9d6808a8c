#pragma once

#include "collectives/measure/orders.hpp"
#include "collectives/workloads/plan/method.hpp"

namespace collbench {

/// Decides, on rank 0, what the ranks do next in one case.
class Schedule {
 public:
  static constexpr std::uint64_t kFewestSamples = 10;

  /// How the case stands after an order.
  struct Standing {
    double call_us = 0;  // in that order, on the slowest rank
    Seconds took{0};     // that order, with its filling and checking
    std::uint64_t samples = 0;
    bool precise = false;
    bool wrong = false;
  };

  Schedule(const Method& method, bool has_phases, bool repeats)
      : method_(method), has_phases_(has_phases), repeats_(repeats) {}

  /// What follows `done`.
  Order next(const Order& done, const Standing& standing);

 private:
  Microseconds sample_length() const;
  Order after_warm_up(const Order& done, double call_us);
  Order first_round();
  Order after_round(const Order& done, const Standing& standing);

  const Method& method_;
  bool has_phases_;
  bool repeats_;
  double call_us_ = 0;
  Seconds spent_{0};
};

}  // namespace collbench
