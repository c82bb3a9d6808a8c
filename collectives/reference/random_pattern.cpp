// Normally distributed floats, whose reduction is rounded. A sample of positions is compared with
// a wide reference and the worst error that any order of operations can make.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "collectives/reference/hash.hpp"
#include "collectives/reference/patterns.hpp"

namespace collbench {
namespace {

/// The sum of twelve uniform numbers. It needs no maths library, so every host gets the same bits.
double standard_normal(std::uint64_t key) {
  std::uint64_t total = 0;
  for (int i = 0; i < 3; ++i) {
    key = mix(key + 1);
    total += (key & 0xFFFF) + (key >> 16 & 0xFFFF) + (key >> 32 & 0xFFFF) + (key >> 48);
  }
  const auto in_units = static_cast<std::int64_t>((total << 40) + (mix(key + 1) >> 24));
  return static_cast<double>(in_units - (std::int64_t{6} << 56)) * 0x1p-56;
}

struct Reference {
  Value result;
  Value scale;  // what errors are relative to
  Value bound;
};

class RandomPattern final : public Pattern {
 public:
  explicit RandomPattern(const PatternSpec& spec)
      : Pattern(spec),
        roundoff_(std::ldexp(1.0L, -1 - info(spec.type).fraction_bits()) + 0x1p-63L),
        stride_((spec.count / kSampledPositions) | 1) {}

  std::optional<int> tolerance_ulps() const override { return std::nullopt; }

  std::optional<std::string> unchecked_reason() const override {
    const bool rounds = spec().op != ReduceOp::min && spec().op != ReduceOp::max;
    if (!rounds || spec().ranks * roundoff_ < 1) return std::nullopt;
    return fmt::format("over {} ranks, {} rounding may be as large as the result; use --data exact",
                       spec().ranks, name_of(spec().type));
  }

  Differences compare(int source, std::uint64_t first_index,
                      std::span<const std::byte> actual) const override {
    if (source != kReduced) return Pattern::compare(source, first_index, actual);
    const DataType type = spec().type;
    Differences differences;
    for (std::size_t i = 0; i < actual.size() / size_of(type); ++i) {
      const Bits bits = load(type, actual, i);
      const bool sampled = (first_index + i) % stride_ == 0;
      if (sampled ? !within_bound(first_index + i, bits, differences) : bits == poison_bits(type)) {
        differences.add(first_index + i);
      }
    }
    return differences;
  }

 private:
  static constexpr std::uint64_t kSampledPositions = 4096;

  void generate_block(int source, std::uint64_t block, std::byte* out) const override {
    const DataType type = spec().type;
    for (std::size_t i = 0; i < kBlockElements; ++i) {
      const std::uint64_t index = block * kBlockElements + i;
      store(type, {out, kBlockElements * size_of(type)}, i,
            source == kReduced ? encode(type, reference(index).result) : input(source, index));
    }
  }

  Bits input(int rank, std::uint64_t index) const {
    const double normal = standard_normal(mix(spec().key + static_cast<unsigned>(rank), index));
    // Factors lie close to 1, so that no partial product leaves the type's range.
    const bool factor = spec().op == ReduceOp::product;
    return encode(spec().type, factor ? 1 + normal / (8 * std::sqrt(spec().ranks)) : normal);
  }

  Reference reference(std::uint64_t index) const {
    Value sum = 0, magnitudes = 0, product = 1, least = HUGE_VALL, most = -HUGE_VALL;
    for (int rank = 0; rank < spec().ranks; ++rank) {
      const Value value = decode(spec().type, input(rank, index));
      sum += value;
      magnitudes += std::abs(value);
      product *= value;
      least = std::min(least, value);
      most = std::max(most, value);
    }
    const Value ranks = spec().ranks;
    if (spec().op == ReduceOp::min) return {least, std::abs(least), 0};
    if (spec().op == ReduceOp::max) return {most, std::abs(most), 0};
    if (spec().op == ReduceOp::sum) return {sum, magnitudes, (ranks - 1) * roundoff_ * magnitudes};
    if (spec().op == ReduceOp::product) {
      return {product, product, std::expm1((ranks - 1) * roundoff_) * product};
    }
    const Value factor = mean_factor(spec());
    const Value rounding = (ranks + 1) * roundoff_ * (1 + roundoff_) * std::max(factor, 1 / ranks);
    const Value underflow = ranks * smallest_normal(spec().type) * roundoff_;
    return {sum / ranks, magnitudes / ranks,
            (rounding + std::abs(factor - 1 / ranks)) * magnitudes + underflow};
  }

  bool within_bound(std::uint64_t index, Bits actual, Differences& differences) const {
    const Reference wanted = reference(index);
    const Value error = std::abs(decode(spec().type, actual) - wanted.result);
    if (!std::isfinite(error)) return false;
    const auto share_of = [&](Value whole) { return whole > 0 ? double(error / whole) : 0.0; };
    merge(differences.numerics,
          Numerics{double(error), share_of(wanted.scale), share_of(wanted.bound), 1});
    return error <= wanted.bound;
  }

  Value roundoff_;  // the type's, and the reference's own
  std::uint64_t stride_;
};

}  // namespace

std::unique_ptr<Pattern> make_random_pattern(const PatternSpec& spec) {
  return std::make_unique<RandomPattern>(spec);
}

}  // namespace collbench
