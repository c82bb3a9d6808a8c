#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "collectives/reference/noise.hpp"

namespace collbench::exact {

/// Builds a type's elements from whole numbers and noise, in operations that vectorise.
template <DataType kType>
struct NumberFormat {
  static constexpr DataTypeInfo kInfo = info(kType);
  static constexpr bool kWide = kInfo.bytes == 8;
  /// Holds noise and roles. The narrower it is, the more elements one instruction makes.
  using Lane = std::conditional_t<kInfo.bytes == 1, std::uint16_t, std::uint32_t>;
  using Word = std::conditional_t<kWide, std::uint64_t, Lane>;
  using Real = std::conditional_t<kWide, double, float>;
  using RealBits = std::conditional_t<kWide, std::uint64_t, std::uint32_t>;
  using Stored = std::conditional_t<kInfo.bytes == 1, std::uint8_t,
                                    std::conditional_t<kInfo.bytes == 2, std::uint16_t, Word>>;

  /// The bits of a whole number that is held exactly. Integers leave their top bit alone.
  static constexpr int kPrecision = kInfo.is_float() ? kInfo.fraction_bits() + 1 : kInfo.bits() - 1;
  static constexpr int kRealFraction = kWide ? 52 : 23;
  static constexpr int kRealBias = kWide ? 1023 : 127;
  static constexpr int kBias = kInfo.is_float() ? (1 << kInfo.exponent_bits) / 2 - 1 : 0;
  static constexpr Word kSign = kInfo.is_signed ? Word(Word{1} << (kInfo.bits() - 1)) : 0;

  static constexpr Word bit(int position) { return Word(Word{1} << position); }
  static constexpr Word low_bits(int count) { return Word(bit(count) - 1); }

  static Word widen(Lane noise) {
    if constexpr (kWide) return Word{noise} << 32 | stir(noise + 1);
    return noise;
  }

  /// A number of exactly `bits` bits.
  static Word hashed(Word noise, int bits) {
    return Word(bit(bits - 1) | (noise & low_bits(bits - 1)));
  }

  /// Exact. AVX2 cannot convert 64-bit integers, so each half is put in a double's fraction.
  static Real real(Word whole) {
    if constexpr (kWide) {
      const auto plus = [](double offset, Word half) {
        return std::bit_cast<double>(std::bit_cast<Word>(offset) | half);
      };
      return (plus(0x1p84, whole >> 32) - (0x1p84 + 0x1p52)) + plus(0x1p52, whole & 0xFFFFFFFF);
    } else {
      return Real(std::int32_t(whole));
    }
  }

  /// `magnitude` times 2^`exponent`, rounded to this floating type. It must be normal there.
  static Word narrow(Real magnitude, int exponent) {
    constexpr int kDropped = kRealFraction - kInfo.fraction_bits();
    const auto rebias = RealBits(exponent + kBias - kRealBias) << kRealFraction;
    return Word((std::bit_cast<RealBits>(magnitude) + rebias + (RealBits{1} << kDropped) / 2) >>
                kDropped);
  }

  /// The same for a whole number that the type holds exactly.
  static Word from_whole(Word whole, int exponent) {
    if constexpr (sizeof(Word) >= sizeof(Real)) {
      return narrow(real(whole), exponent);
    } else {
      // Converting would take wider lanes. A float's bits grow in a straight line within each
      // binade, and half as fast in the next, so the lowest of those lines gives them.
      constexpr int kFraction = kInfo.fraction_bits();
      auto doubled = Stored(whole);
      auto lowest = Stored(doubled + (kFraction << kFraction));
      for (int binade = kFraction - 1; binade >= 0; --binade) {
        doubled = Stored(doubled + doubled);
        lowest = std::min(lowest, Stored(doubled + (binade << kFraction)));
      }
      return Stored(lowest + ((exponent + kBias - 1) << kFraction));
    }
  }

  /// Takes the sign from the top bit of `noise`.
  static Word signed_integer(Word magnitude, Word noise) {
    if constexpr (!kInfo.is_signed) return magnitude;
    const auto negative = Word(std::make_signed_t<Word>(noise) >> (8 * sizeof(Word) - 1));
    return Word((magnitude ^ negative) - negative);
  }
};

/// Gives all the numbers of one element the same hashed sign and, in a floating type, the same
/// hashed exponent: one of `kBinades` from `kLowestBinade`. Both come from the bits of the noise
/// that already lie in their place.
template <DataType kType, int kLowestBinade, int kBinades>
struct Scale {
  using F = NumberFormat<kType>;
  using Word = typename F::Word;
  static constexpr int kLowestUnit = kLowestBinade + 1 - F::kPrecision;

  /// `positive` is a floating number that was made with `kLowestUnit`.
  static Word of_bits(Word positive, Word noise) {
    return Word(positive + (noise & sign_and_binade()));
  }

  static Word of_whole(Word whole, Word noise) {
    if constexpr (!F::kInfo.is_float()) {
      return F::signed_integer(whole, noise);
    } else {
      using Stored = typename F::Stored;
      const auto bits = Stored(of_bits(F::from_whole(whole, kLowestUnit), noise));
      return Stored(whole) == 0 ? Stored(0) : bits;
    }
  }

  /// The same as `of_whole` of a hashed number of full precision, with no conversion.
  static Word of_hashed(Word noise) {
    if constexpr (!F::kInfo.is_float()) {
      return of_whole(F::hashed(noise, F::kPrecision), noise);
    } else {
      constexpr int kFraction = F::kInfo.fraction_bits();
      return Word((noise & (sign_and_binade() | F::low_bits(kFraction))) +
                  (Word{kLowestBinade + F::kBias} << kFraction));
    }
  }

 private:
  static constexpr Word sign_and_binade() {
    return Word(F::kSign | Word{kBinades - 1} << F::kInfo.fraction_bits());
  }
};

}  // namespace collbench::exact
