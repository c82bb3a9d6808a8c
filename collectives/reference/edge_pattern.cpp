// The corners of each type, wherever every library must agree on the result.

#include <cmath>
#include <vector>

#include "collectives/reference/noise.hpp"
#include "collectives/reference/patterns.hpp"

namespace collbench {
namespace {

/// One rank holds `carrier`, and all the rest hold `others`.
template <class Number>
struct EdgeCase {
  Number carrier;
  Number others;
  Number result;
};

/// In ascending order.
std::vector<Value> corners(DataType type) {
  const Value most = largest_finite(type);
  if (!info(type).is_signed) return {0, 1, (most - 1) / 2, (most + 1) / 2, most - 1, most};
  if (!info(type).is_float()) return {-most - 1, -most, -1, 0, 1, most};
  const Value tiny = smallest_normal(type);
  std::vector<Value> values{-most, -1, -tiny, -0.0L, 0, tiny, 1, most};
  // Conversions to float8 saturate, so its infinities do not survive arithmetic.
  if (!is_float8(type)) {
    values.insert(values.begin(), -HUGE_VALL);
    values.push_back(HUGE_VALL);
  }
  return values;
}

void add_cases(std::vector<EdgeCase<Value>>& cases, const PatternSpec& spec, Value value) {
  const Value zero = std::copysign(0.0L, value);
  if (spec.op == ReduceOp::sum) {
    cases.push_back({value, zero, value});
    if (value == 0 && spec.ranks > 1) cases.push_back({value, -zero, 0});
  } else if (spec.op == ReduceOp::product) {
    cases.push_back({value, 1, value});
  } else if (spec.op == ReduceOp::mean) {
    // Other floating means are rounded. Whole numbers divide exactly, less the remainder.
    if (!info(spec.type).is_float()) {
      cases.push_back({value, 0, (value - std::fmod(value, spec.ranks)) / spec.ranks});
    } else if (value == 0 || std::isinf(value)) {
      cases.push_back({value, zero, value});
    }
  } else {
    // A strict order leaves out the two zeros against each other, which is not defined.
    for (const Value loser : corners(spec.type)) {
      if (spec.op == ReduceOp::min ? value < loser : value > loser) {
        cases.push_back({value, loser, value});
      }
    }
  }
}

class EdgePattern final : public Pattern {
 public:
  explicit EdgePattern(const PatternSpec& spec) : Pattern(spec) {
    std::vector<EdgeCase<Value>> cases;
    for (const Value value : corners(spec.type)) add_cases(cases, spec, value);
    for (const EdgeCase<Value>& edge : cases) {
      cases_.push_back({encode(spec.type, edge.carrier), encode(spec.type, edge.others),
                        encode(spec.type, edge.result)});
    }
  }

 private:
  void generate_block(int source, std::uint64_t block, std::byte* out) const override {
    const BlockNoise noise(spec().key, block);
    const auto ranks = static_cast<std::uint64_t>(spec().ranks);
    for (std::size_t i = 0; i < kBlockElements; ++i) {
      const EdgeCase<Bits>& edge = cases_[noise.at(i) % cases_.size()];
      const auto carrier = static_cast<int>((block * kBlockElements + i + spec().key / 2) % ranks);
      const Bits input = source == carrier ? edge.carrier : edge.others;
      store(spec().type, {out, kBlockElements * size_of(spec().type)}, i,
            source == kReduced ? edge.result : input);
    }
  }

  std::vector<EdgeCase<Bits>> cases_;
};

}  // namespace

std::unique_ptr<Pattern> make_edge_pattern(const PatternSpec& spec) {
  return std::make_unique<EdgePattern>(spec);
}

}  // namespace collbench
