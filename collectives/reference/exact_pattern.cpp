// Reductions whose result is the same in any order, and costs the same at any rank count.

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "collectives/core/vectorised.hpp"
#include "collectives/reference/exact_rules.hpp"

namespace collbench {
namespace {

struct Limits {
  int tolerance_ulps = 0;
  std::optional<std::string> unchecked_reason;
};

/// What does not depend on the type or the rule.
class ExactPattern : public Pattern {
 public:
  ExactPattern(const PatternSpec& spec, Limits limits) : Pattern(spec), limits_(std::move(limits)) {
    std::uint32_t step = 0;
    for (std::uint32_t& slot : steps_) {
      slot = step;
      step = step + 1 == ranks() ? 0 : step + 1;
    }
  }

  std::optional<int> tolerance_ulps() const override { return limits_.tolerance_ulps; }
  std::optional<std::string> unchecked_reason() const override { return limits_.unchecked_reason; }

 protected:
  std::uint32_t ranks() const { return static_cast<std::uint32_t>(spec().ranks); }
  const std::uint32_t* steps() const { return steps_.data(); }

  /// Roles rotate with the index, so each rank is the first carrier once in every n elements.
  std::uint32_t first_role(int rank, std::uint64_t block) const {
    const std::uint64_t offset = (spec().key >> 32) + ranks() - static_cast<std::uint32_t>(rank);
    return static_cast<std::uint32_t>((block * kBlockElements + offset) % ranks());
  }

 private:
  Limits limits_;
  std::array<std::uint32_t, kBlockElements> steps_;  // each position modulo the rank count
};

template <class Rule>
class RulePattern final : public ExactPattern {
  using Stored = decltype(std::declval<Rule>().result(0));

 public:
  explicit RulePattern(const PatternSpec& spec, Limits limits = {})
      : ExactPattern(spec, std::move(limits)), rule_(spec) {}

 private:
  void generate_block(int source, std::uint64_t block, std::byte* out) const override {
    const BlockNoise noise(spec().key, block);
    auto* const elements = reinterpret_cast<Stored*>(out);
    if (source == kReduced || ranks() == 1) {
      run_vectorised([&] { results(elements, rule_, noise); });
    } else {
      const std::uint32_t role = first_role(source, block);
      run_vectorised([&] { inputs(elements, rule_, noise, steps(), role, ranks()); });
    }
  }

  static void results(Stored* __restrict out, Rule rule, BlockNoise noise) {
    for (std::size_t i = 0; i < kBlockElements; ++i) out[i] = rule.result(noise.at(i));
  }

  static void inputs(Stored* __restrict out, Rule rule, BlockNoise noise,
                     const std::uint32_t* steps, std::uint32_t first_role, std::uint32_t ranks) {
    for (std::size_t i = 0; i < kBlockElements; ++i) {
      const std::uint32_t role = first_role + steps[i];
      out[i] = rule.input(noise.at(i), std::min(role, role - ranks));
    }
  }

  Rule rule_;
};

std::string nothing_left(const PatternSpec& spec) {
  return fmt::format(
      "a {} mean over {} ranks is too small for this type to represent, with any inputs",
      name_of(spec.type), spec.ranks);
}

Limits float_mean_limits(const PatternSpec& spec, int lowest_binade, int lowest_unit) {
  const auto stays_normal = [&](int exponent) {
    return std::ldexp(mean_factor(spec), exponent) >= smallest_normal(spec.type);
  };
  if (!stays_normal(lowest_binade)) return {.unchecked_reason = nothing_left(spec)};
  const bool exact = std::has_single_bit(unsigned(spec.ranks)) && stays_normal(lowest_unit);
  return {.tolerance_ulps = exact ? 0 : 2};
}

template <DataType kType>
std::unique_ptr<Pattern> make_mean(const PatternSpec& spec) {
  if constexpr (info(kType).is_float()) {
    using Rule = exact::FloatMean<kType>;
    return std::make_unique<RulePattern<Rule>>(
        spec, float_mean_limits(spec, Rule::kLowestBinade, Rule::kLowestUnit));
  } else {
    using Rule = exact::IntegerMean<kType>;
    Limits limits;
    if (std::cmp_greater(spec.ranks, Rule::kLargestSum)) {
      limits.unchecked_reason = nothing_left(spec);
    }
    return std::make_unique<RulePattern<Rule>>(spec, limits);
  }
}

template <DataType kType>
std::unique_ptr<Pattern> make_for(const PatternSpec& spec) {
  if (spec.op == ReduceOp::sum) return std::make_unique<RulePattern<exact::Sum<kType>>>(spec);
  if (spec.op == ReduceOp::mean) return make_mean<kType>(spec);
  if (spec.op == ReduceOp::product) {
    return std::make_unique<RulePattern<exact::Product<kType>>>(spec);
  }
  return std::make_unique<RulePattern<exact::Extreme<kType>>>(spec);
}

template <std::size_t... kTypes>
constexpr auto makers(std::index_sequence<kTypes...>) {
  return std::array{&make_for<kDataTypes[kTypes].value>...};
}

}  // namespace

std::unique_ptr<Pattern> make_exact_pattern(const PatternSpec& spec) {
  constexpr auto kMakers = makers(std::make_index_sequence<kDataTypes.size()>());
  return kMakers[static_cast<std::size_t>(spec.type)](spec);
}

}  // namespace collbench
