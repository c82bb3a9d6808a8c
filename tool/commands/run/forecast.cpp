#include "tool/commands/run/forecast.hpp"

#include <algorithm>

#include "collectives/measure/sampling_policy.hpp"

namespace collbench {
namespace {

/// What is assumed before anything has been measured.
struct TypicalSpeeds {
  Seconds latency;
  double bytes_s;  // bus bandwidth
};

constexpr TypicalSpeeds kOfGpus{Seconds(30e-6), 100e9};
constexpr TypicalSpeeds kOfMpi{Seconds(5e-6), 3e9};
constexpr TypicalSpeeds kOfSockets{Seconds(100e-6), 1e9};
constexpr double kCheckedBytesPerSecond = 3e9;  // filling or checking a buffer
constexpr Seconds kAgreementOfRanks{2e-3};
/// A case stops early once its median is precise enough.
constexpr double kUsualShareOfBudget = 0.7;

Seconds time_of(const Case& the_case, int ranks, const Method& method,
                const TypicalSpeeds& speeds) {
  const double bus_bytes =
      ranks > 1 ? double(the_case.bytes) * the_case.collective->bus_factor(ranks) : 0;
  const Seconds call = speeds.latency + Seconds(bus_bytes / speeds.bytes_s);
  const Seconds check(double(footprint(the_case, ranks, method.check).total_bytes) /
                      double(the_case.slots) / kCheckedBytesPerSecond);
  const Seconds sample = call + (method.check == CheckMode::every ? check : Seconds(0));
  const Seconds samples = method.iterations
                              ? double(*method.iterations) * sample
                              : std::max<Seconds>(double(SamplingPolicy::kFewestSamples) * sample,
                                                  kUsualShareOfBudget * method.budget);
  // The first call and the last are checked.
  const Seconds checks = method.check == CheckMode::off ? check : 2 * check;
  const Seconds once =
      kAgreementOfRanks + double(1 + method.warmup.value_or(1)) * call + samples + checks;
  return method.measures_overlap ? 3 * once : once;  // alone, compute alone, and both
}

}  // namespace

Forecast::Forecast(const Plan& plan, const Cluster& cluster, const Repetition& repetition)
    : repetition_(repetition) {
  const TypicalSpeeds& speeds = cluster.backend.uses_gpus           ? kOfGpus
                                : cluster.backend.joins_through_mpi ? kOfMpi
                                                                    : kOfSockets;
  std::vector<int> group_sizes(plan.layouts.size());
  std::ranges::transform(plan.layouts, group_sizes.begin(), largest_group);
  starts_.reserve(plan.cases.size() + 1);
  for (const PlannedCase& planned : plan.cases) {
    const bool is_skipped =
        reason_to_skip(planned.what, plan.layouts[planned.layout], plan.method.check, cluster)
            .has_value();
    starts_.push_back(
        starts_.back() +
        (is_skipped ? Seconds(0)
                    : time_of(planned.what, group_sizes[planned.layout], plan.method, speeds)));
  }
}

std::optional<Seconds> Forecast::time_left(std::size_t done, Seconds elapsed) const {
  // The first few cases include the setting up of connections, so they count for little.
  constexpr Seconds kWeightOfAssumptions{1};
  const Seconds expected = starts_[std::min(done, starts_.size() - 1)];
  const double pace = (elapsed + kWeightOfAssumptions) / (expected + kWeightOfAssumptions);
  const Seconds in_first_pass = pace * (starts_.back() - expected);
  if (repetition_.duration) return std::max(in_first_pass, *repetition_.duration - elapsed);
  if (done + 1 >= starts_.size() || repetition_.passes == kEndlessPasses) return std::nullopt;
  return in_first_pass + pace * double(repetition_.passes.value_or(1) - 1) * starts_.back();
}

std::optional<Seconds> Forecast::time_left_in_proportion(std::size_t done, Seconds elapsed) const {
  if (done + 1 >= starts_.size() || starts_[done] <= Seconds(0)) return std::nullopt;
  return elapsed * ((starts_.back() - starts_[done]) / starts_[done]);
}

}  // namespace collbench
