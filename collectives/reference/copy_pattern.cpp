// Data that is only moved: hashed bits, which differ by rank, position and call.

#include <cstring>

#include "collectives/core/vectorised.hpp"
#include "collectives/reference/noise.hpp"
#include "collectives/reference/patterns.hpp"

namespace collbench {
namespace {

class CopyPattern final : public Pattern {
 public:
  using Pattern::Pattern;

 private:
  void generate_block(int source, std::uint64_t block, std::byte* out) const override {
    const BlockNoise noise(mix(spec().key, static_cast<std::uint64_t>(source)), block);
    const std::size_t bytes = kBlockElements * size_of(spec().type);
    const bool narrow = size_of(spec().type) < 4;
    const std::byte poison = poison_byte(spec().type);
    run_vectorised([=] { fill(out, bytes, noise, narrow, poison); });
  }

  static void fill(std::byte* __restrict out, std::size_t bytes, BlockNoise<> noise, bool narrow,
                   std::byte poison) {
    for (std::size_t i = 0; i < bytes / 4; ++i) {
      const std::uint32_t word = noise.at(i);
      std::memcpy(out + 4 * i, &word, 4);
    }
    if (!narrow) return;
    // A narrow element would often equal the poison by chance, and hide that it was not written.
    for (std::size_t i = 0; i < bytes; ++i) out[i] = out[i] == poison ? ~poison : out[i];
  }
};

}  // namespace

std::unique_ptr<Pattern> make_copy_pattern(const PatternSpec& spec) {
  return std::make_unique<CopyPattern>(spec);
}

}  // namespace collbench
