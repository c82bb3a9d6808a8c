#pragma once

#include <array>
#include <cstdint>

#include "collectives/reference/hash.hpp"
#include "collectives/reference/pattern.hpp"

namespace collbench {

template <class Lane>
constexpr Lane scatter(Lane bits) {
  return Lane(bits * std::uint32_t{Lane(0x7FEB352D)});
}

/// One more round of scattering, in operations that vector units have.
template <class Lane>
constexpr Lane stir(Lane bits) {
  bits = scatter(bits);
  return Lane(bits ^ bits >> (4 * sizeof(Lane) - 1));
}

template <class Lane>
inline constexpr auto kPositionNoise = [] {
  std::array<Lane, 2 * Pattern::kBlockElements> noise{};
  for (std::size_t i = 0; i < noise.size(); ++i) noise[i] = static_cast<Lane>(mix(0, i));
  return noise;
}();

/// Hashed bits for each position of one block. The costly hashing is done once per block and once
/// per position, at compile time; joining the two takes a single multiplication.
template <class Lane = std::uint32_t>
class BlockNoise {
 public:
  BlockNoise(std::uint64_t key, std::uint64_t block) : key_(mix(key, block)) {}

  Lane at(std::size_t position) const {
    return Lane(stir(Lane(kPositionNoise<Lane>[position] ^ key_)) + Lane(key_ >> 32));
  }

 private:
  std::uint64_t key_;
};

}  // namespace collbench
