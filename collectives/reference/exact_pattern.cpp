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

template <DataType kType, template <DataType> class Rule>
class ExactPattern final : public Pattern {
  using Lane = typename exact::NumberFormat<kType>::Lane;
  using Stored = typename exact::NumberFormat<kType>::Stored;
  using Roles = exact::Roles<Lane>;

 public:
  explicit ExactPattern(const PatternSpec& spec, Limits limits = {})
      : Pattern(spec), limits_(std::move(limits)), rule_(spec), roles_(spec) {}

  std::optional<int> tolerance_ulps() const override { return limits_.tolerance_ulps; }
  std::optional<std::string> unchecked_reason() const override { return limits_.unchecked_reason; }

 private:
  void generate_block(int source, std::uint64_t block, std::byte* out) const override {
    const BlockNoise<Lane> noise(spec().key, block);
    auto* const elements = reinterpret_cast<Stored*>(out);
    if (source == kReduced || spec().ranks == 1) {
      run_vectorised([&] { results(elements, rule_, noise); });
    } else {
      const typename Roles::InBlock roles = roles_.in(block, source);
      run_vectorised([&] { inputs(elements, rule_, noise, roles); });
    }
  }

  static void results(Stored* __restrict out, Rule<kType> rule, BlockNoise<Lane> noise) {
    for (std::size_t i = 0; i < kBlockElements; ++i) out[i] = Stored(rule.result(noise.at(i)));
  }

  static void inputs(Stored* __restrict out, Rule<kType> rule, BlockNoise<Lane> noise,
                     typename Roles::InBlock roles) {
    for (std::size_t i = 0; i < kBlockElements; ++i) {
      out[i] = Stored(rule.input(noise.at(i), roles.at(i)));
    }
  }

  Limits limits_;
  Rule<kType> rule_;
  Roles roles_;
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
    return std::make_unique<ExactPattern<kType, exact::FloatMean>>(
        spec, float_mean_limits(spec, Rule::kLowestBinade, Rule::Scaled::kLowestUnit));
  } else {
    using Rule = exact::IntegerMean<kType>;
    Limits limits;
    if (std::cmp_greater(spec.ranks, Rule::kLargestSum)) {
      limits.unchecked_reason = nothing_left(spec);
    }
    return std::make_unique<ExactPattern<kType, exact::IntegerMean>>(spec, limits);
  }
}

template <DataType kType>
std::unique_ptr<Pattern> make_for(const PatternSpec& spec) {
  if (spec.op == ReduceOp::sum) return std::make_unique<ExactPattern<kType, exact::Sum>>(spec);
  if (spec.op == ReduceOp::mean) return make_mean<kType>(spec);
  if (spec.op == ReduceOp::product) {
    return std::make_unique<ExactPattern<kType, exact::Product>>(spec);
  }
  return std::make_unique<ExactPattern<kType, exact::Extreme>>(spec);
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
