#pragma once

// How one element of an exact reduction is made. The result is hashed first, then split between
// two carrier ranks; docs/method.md gives the reasoning. Each rule has `result(noise)` and
// `input(noise, role)`. They are free of branches and divisions, so that loops over them vectorise.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "collectives/reference/number_format.hpp"
#include "collectives/reference/patterns.hpp"
#include "collectives/reference/roles.hpp"

namespace collbench::exact {

/// The second carrier's part of a sum of full precision: from 1 to a quarter of the range.
template <class F>
typename F::Word second_addend(typename F::Lane noise) {
  // The top bits of a product are the well scattered ones.
  const auto bits = F::widen(scatter(noise));
  return typename F::Word(1 + (bits >> (8 * sizeof bits - (F::kPrecision - 2))));
}

/// Every addend has the result's sign and is a multiple of one unit, so every partial sum fits.
template <DataType kType>
class Sum {
  using F = NumberFormat<kType>;
  using Lane = typename F::Lane;
  using Word = typename F::Word;
  using Scaled = Scale<kType, 0, 8>;

 public:
  explicit Sum(const PatternSpec& spec) {
    const auto ranks = std::uint64_t(spec.ranks);
    const auto room = std::min<std::uint64_t>(F::low_bits(F::kPrecision - 2) / ranks, 16);
    if (room == 0) return;
    least_filler_ = 1;
    filler_mask_ = Lane(std::bit_floor(room) - 1);
    for (std::uint64_t role = 0; role < ranks; ++role) all_fillers_ += filler(Lane(role));
  }

  Word result(Lane noise) const { return Scaled::of_hashed(F::widen(noise)); }

  Word input(Lane noise, Role<Lane> role) const {
    const Word second = second_addend<F>(noise);
    const auto first = Word(F::hashed(F::widen(noise), F::kPrecision) - all_fillers_ - second);
    return Scaled::of_whole(Word(role.share(first, second) + filler(role.own)), F::widen(noise));
  }

 private:
  Word filler(Lane role) const { return Lane(least_filler_ + (role & filler_mask_)); }

  Lane least_filler_ = 0;
  Lane filler_mask_ = 0;
  Word all_fillers_ = 0;
};

/// Only the carriers hold anything, so there are at most three roundings at any rank count.
template <DataType kType>
class FloatMean {
  using F = NumberFormat<kType>;
  using Lane = typename F::Lane;
  using Word = typename F::Word;
  using Stored = typename F::Stored;

 public:
  /// Sums lie near the top of the narrow types' range, to leave room for dividing by n.
  static constexpr int kLowestBinade = kType == DataType::float8_e4m3 ? 6 : 13;
  using Scaled = Scale<kType, kLowestBinade, 2>;

  explicit FloatMean(const PatternSpec& spec)
      : factor_(static_cast<typename F::Real>(mean_factor(spec))) {
    for (Word fraction = 0; Stored & mean : means_) mean = Stored(mean_of(fraction++));
  }

  Word result(Lane noise) const {
    const Word bits = F::widen(noise);
    if constexpr (kListedMeans == 0) return Scaled::of_bits(mean_of(bits), bits);
    const auto own_fraction = Stored(Stored(bits) & (kListedMeans - 1));
    Stored mean = 0;
    for (Stored fraction = 0; const Stored listed : means_) {
      mean |= Stored(listed & -Stored(own_fraction == fraction++));
    }
    return Scaled::of_bits(mean, bits);
  }

  Word input(Lane noise, Role<Lane> role) const {
    const Word second = second_addend<F>(noise);
    const auto first = Word(F::hashed(F::widen(noise), F::kPrecision) - second);
    return Scaled::of_whole(role.share(first, second), F::widen(noise));
  }

 private:
  /// A float8 sum has so few values that choosing its mean from a list is faster than converting.
  static constexpr std::size_t kListedMeans = F::kInfo.bytes == 1 ? F::bit(F::kPrecision - 1) : 0;

  Word mean_of(Word bits) const {
    return F::narrow(F::real(F::hashed(bits, F::kPrecision)) * factor_, Scaled::kLowestUnit);
  }

  typename F::Real factor_;
  std::array<Stored, kListedMeans> means_{};
};

/// The quotient is hashed, and the sum is made from it and a remainder.
template <DataType kType>
class IntegerMean {
  using F = NumberFormat<kType>;
  using Lane = typename F::Lane;
  using Word = typename F::Word;

 public:
  static constexpr std::uint64_t kLargestSum = F::low_bits(F::kPrecision);

  explicit IntegerMean(const PatternSpec& spec) {
    const std::uint64_t ranks = std::min(std::uint64_t(spec.ranks), kLargestSum);
    const auto quotients =
        std::bit_floor(std::max<std::uint64_t>((kLargestSum - ranks + 1) / ranks, 1));
    ranks_ = Word(ranks);
    quotient_mask_ = Word(quotients - 1);
    remainder_mask_ =
        Word(std::bit_floor(std::min(ranks, kLargestSum - quotients * ranks + 1)) - 1);
  }

  Word result(Lane noise) const { return F::signed_integer(quotient(noise), F::widen(noise)); }

  Word input(Lane noise, Role<Lane> role) const {
    const Lane more = stir(noise);
    const auto sum = Word(quotient(noise) * ranks_ + (more >> 8 & remainder_mask_));
    const auto second = Word(sum >> 1 & F::widen(more));
    return F::signed_integer(role.share(Word(sum - second), second), F::widen(noise));
  }

 private:
  Word quotient(Lane noise) const { return Word(1 + (F::widen(noise) & quotient_mask_)); }

  Word ranks_;
  Word quotient_mask_;
  Word remainder_mask_;
};

/// Two factors, each 2 or more, share the significand; the other ranks hold 1.
template <DataType kType>
class Product {
  using F = NumberFormat<kType>;
  using Lane = typename F::Lane;
  using Word = typename F::Word;
  static constexpr int kSecondBits = F::kPrecision / 2;
  static constexpr int kFirstBits = F::kPrecision - kSecondBits;

 public:
  explicit Product(const PatternSpec&) {}

  Word result(Lane noise) const {
    const Word first = factor(noise, kFirstBits);
    const Word second = factor(stir(noise), kSecondBits);
    if constexpr (F::kInfo.is_float()) {
      constexpr int kFraction = F::kInfo.fraction_bits();
      constexpr auto kHead = Word(~F::low_bits(kFraction));
      const auto significand = [](Word factor, int bits) {
        return Lane(F::hashed(Word(factor >> (F::kPrecision - bits)), bits));
      };
      const auto whole =
          Word(Word{significand(first, kFirstBits)} * significand(second, kSecondBits));
      // The product of the significands lies in 1 to 4; from 2 it carries into the exponent.
      const Word tail = std::min(Word(2 * whole - F::bit(kFraction)), whole);
      return Word((first & kHead) + (second & kHead) - (Word{F::kBias} << kFraction) + tail);
    }
    return Word(first * (second + 0U));
  }

  Word input(Lane noise, Role<Lane> role) const {
    const Word first = factor(noise, kFirstBits);
    const Word second = factor(stir(noise), kSecondBits);
    Word one = 1;
    if constexpr (F::kInfo.is_float()) one = Word(Word{F::kBias} << F::kInfo.fraction_bits());
    return one ^ role.share(Word(first ^ one), Word(second ^ one));
  }

 private:
  /// The bits of a number with that many significant bits and any sign; a float lies in 2 to 8.
  static Word factor(Lane noise, int bits) {
    const Word wide = F::widen(noise);
    if constexpr (F::kInfo.is_float()) {
      const int fraction = F::kInfo.fraction_bits();
      const auto hashed_bits = Word(F::kSign | F::low_bits(bits) << (fraction + 1 - bits));
      return Word((wide & hashed_bits) | Word{F::kBias + 1} << fraction);
    }
    return F::signed_integer(F::hashed(wide, bits), wide);
  }
};

/// Values are chosen by their place in a sorted range; the first carrier's beats all others.
template <DataType kType>
class Extreme {
  using F = NumberFormat<kType>;
  using Lane = typename F::Lane;
  using Word = typename F::Word;
  static constexpr Word kPlaces = F::bit(F::kInfo.is_float() ? F::kPrecision + 2 : F::kPrecision);

 public:
  explicit Extreme(const PatternSpec& spec)
      : mirror_(spec.op == ReduceOp::min ? Word(kPlaces - 1) : 0) {}

  Word result(Lane noise) const { return at(winner(noise)); }

  Word input(Lane noise, Role<Lane> role) const {
    const auto margin = Word(1 + (F::widen(stir(Lane(noise + role.own))) & (kPlaces / 4 - 1)));
    return at(Word(winner(noise) - (margin & -Word(role.own != 0))));
  }

 private:
  static Word winner(Lane noise) {
    const auto place = Word(F::widen(noise) & (kPlaces - 1));
    return place < kPlaces / 4 ? Word(place + kPlaces / 2) : place;
  }

  Word at(Word place) const {
    place ^= mirror_;
    if constexpr (!F::kInfo.is_float()) {
      return F::kInfo.is_signed ? Word(place - kPlaces / 2) : place;
    } else {
      const auto negative = Word(-Word(place < kPlaces / 2));
      const auto above_one = Word((place ^ negative) & (kPlaces / 2 - 1));
      return Word(((Word{F::kBias} << F::kInfo.fraction_bits()) + above_one) |
                  (negative & F::kSign));
    }
  }

  Word mirror_;
};

}  // namespace collbench::exact
