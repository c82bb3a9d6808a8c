// Exact data in which, once per block, one rank holds a NaN or an infinity. In a sum or a mean it
// must reach every rank at just that position.

#include <cmath>

#include "collectives/reference/hash.hpp"
#include "collectives/reference/patterns.hpp"

namespace collbench {
namespace {

class NonFinitePattern final : public Pattern {
 public:
  explicit NonFinitePattern(const PatternSpec& spec)
      : Pattern(spec), finite_(make_exact_pattern(spec)) {}

  std::optional<int> tolerance_ulps() const override { return finite_->tolerance_ulps(); }
  std::optional<std::string> unchecked_reason() const override {
    return finite_->unchecked_reason();
  }

 private:
  void generate_block(int source, std::uint64_t block, std::byte* out) const override {
    const DataType type = spec().type;
    const std::span elements(out, kBlockElements * size_of(type));
    finite_->generate(source, block * kBlockElements, elements);

    const auto holder = static_cast<int>(spec().key % static_cast<std::uint64_t>(spec().ranks));
    if (source != kReduced && source != holder) return;
    // Conversions to float8 saturate, so its infinities do not survive arithmetic.
    const std::array<Value, 3> planted{NAN, HUGE_VALL, -HUGE_VALL};
    store(type, elements, mix(~spec().key, block) % kBlockElements,
          encode(type, planted[is_float8(type) ? 0 : block % planted.size()]));
  }

  std::unique_ptr<Pattern> finite_;
};

}  // namespace

std::unique_ptr<Pattern> make_non_finite_pattern(const PatternSpec& spec) {
  return std::make_unique<NonFinitePattern>(spec);
}

}  // namespace collbench
