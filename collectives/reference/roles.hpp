#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "collectives/reference/noise.hpp"

namespace collbench::exact {

/// A rank's part in one element. Role 0 is the first carrier.
template <class Lane>
struct Role {
  Lane own;
  Lane of_second_carrier;

  /// What the rank holds: `first`, `second` or 0. Masks take fewer instructions than choices do.
  template <class Word>
  Word share(Word first, Word second) const {
    return Word((first & -Word(own == 0)) | (second & -Word(own == of_second_carrier)));
  }
};

/// The roles of all ranks, as tables that each block reads from an offset of its own.
template <class Lane>
class Roles {
  static constexpr std::size_t kBlock = Pattern::kBlockElements;
  static constexpr std::size_t kLastRole = std::numeric_limits<Lane>::max();

 public:
  struct InBlock {
    const Lane* own;
    const Lane* of_second_carrier;

    Role<Lane> at(std::size_t position) const {
      return {own[position], of_second_carrier[position]};
    }
  };

  explicit Roles(const PatternSpec& spec)
      : key_(spec.key),
        ranks_(std::size_t(spec.ranks)),
        own_(ranks_ + kBlock),
        of_second_carrier_(2 * kBlock) {
    // Ranks past the last role share it, so it is never a carrier's.
    for (std::size_t i = 0; i < own_.size(); ++i) {
      own_[i] = i < ranks_ ? Lane(std::min(i, kLastRole)) : own_[i - ranks_];
    }
    const auto others = std::uint32_t(std::min<std::size_t>(ranks_ - 1, 0xFFFE));
    const BlockNoise noise(~key_, 0);
    for (std::size_t i = 0; i < of_second_carrier_.size(); ++i) {
      of_second_carrier_[i] = Lane(1 + ((noise.at(i) >> 16) * others >> 16));
    }
  }

  /// Roles rotate with the index, so each rank is the first carrier once in every n elements.
  InBlock in(std::uint64_t block, int rank) const {
    const std::uint64_t offset = (key_ >> 32) + ranks_ - std::size_t(rank);
    return {&own_[(block * kBlock + offset) % ranks_],
            &of_second_carrier_[mix(key_ + block) % kBlock]};
  }

 private:
  std::uint64_t key_;
  std::size_t ranks_;
  std::vector<Lane> own_;
  std::vector<Lane> of_second_carrier_;
};

}  // namespace collbench::exact
