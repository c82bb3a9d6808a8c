#pragma once

#include <array>
#include <cstdint>

#include "collectives/reference/hash.hpp"
#include "collectives/reference/pattern.hpp"

namespace collbench {

/// One more round of scattering, in operations that vector units have.
constexpr std::uint32_t stir(std::uint32_t bits) {
  bits *= 0x7FEB352D;
  return bits ^ bits >> 15;
}

inline constexpr auto kPositionNoise = [] {
  std::array<std::uint32_t, 2 * Pattern::kBlockElements> noise{};
  for (std::size_t i = 0; i < noise.size(); ++i) noise[i] = static_cast<std::uint32_t>(mix(0, i));
  return noise;
}();

/// Hashed bits for each position of one block. The costly hashing is done once per block and once
/// per position, at compile time; joining the two takes a single multiplication.
class BlockNoise {
 public:
  BlockNoise(std::uint64_t key, std::uint64_t block) : key_(mix(key, block)) {}

  std::uint32_t at(std::size_t position) const {
    return stir(kPositionNoise[position] ^ static_cast<std::uint32_t>(key_)) +
           static_cast<std::uint32_t>(key_ >> 32);
  }

 private:
  std::uint64_t key_;
};

}  // namespace collbench
