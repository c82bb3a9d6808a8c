#pragma once

// How one element of an exact reduction is made. The result is hashed first, then split between
// two carrier ranks; docs/method.md gives the reasoning. Each rule has `result(noise)` and
// `input(noise, role)`, where role 0 is the first carrier. They are free of branches and divisions,
// so that loops over them vectorise.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "collectives/reference/noise.hpp"
#include "collectives/reference/patterns.hpp"

namespace collbench::exact {

template <DataType kType>
struct NumberFormat {
  static constexpr DataTypeInfo kInfo = info(kType);
  static constexpr bool kWide = kInfo.bytes == 8;
  using Word = std::conditional_t<kWide, std::uint64_t, std::uint32_t>;
  using Real = std::conditional_t<kWide, double, float>;
  using Stored = std::conditional_t<kInfo.bytes == 1, std::uint8_t,
                                    std::conditional_t<kInfo.bytes == 2, std::uint16_t, Word>>;

  /// The bits of a whole number that is held exactly. Integers leave their top bit alone.
  static constexpr int kPrecision = kInfo.is_float() ? kInfo.fraction_bits() + 1 : kInfo.bits() - 1;
  static constexpr int kRealFraction = kWide ? 52 : 23;
  static constexpr Word kBias = kInfo.is_float() ? (Word{1} << kInfo.exponent_bits) / 2 - 1 : 0;

  static constexpr Word bit(int position) { return Word{1} << position; }

  static Word widen(std::uint32_t noise) {
    if constexpr (kWide) return Word{noise} << 32 | stir(noise + 1);
    return noise;
  }

  /// A number of exactly `bits` bits.
  static Word hashed(std::uint32_t noise, int bits) {
    return bit(bits - 1) | (widen(noise) & (bit(bits - 1) - 1));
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
    const Word rebias = Word(exponent) + kBias - (kWide ? 1023 : 127);
    return (std::bit_cast<Word>(magnitude) + (rebias << kRealFraction) + bit(kDropped) / 2) >>
           kDropped;
  }

  /// The inverse of `narrow`.
  static Real to_real(Word magnitude) {
    const Word rebias = (kWide ? 1023 : 127) - kBias;
    return std::bit_cast<Real>((magnitude << (kRealFraction - kInfo.fraction_bits())) +
                               (rebias << kRealFraction));
  }

  /// Takes the sign from the top bit of `sign`.
  static Stored with_sign(Word magnitude, std::uint32_t sign) {
    const Word negative = kInfo.is_signed ? sign >> 31 : 0;
    if constexpr (kInfo.is_float()) return Stored(magnitude | negative << (kInfo.bits() - 1));
    return Stored((magnitude ^ -negative) + negative);
  }

  /// Integers ignore the exponent.
  static Stored element(Word whole, int exponent, std::uint32_t sign) {
    if constexpr (kInfo.is_float()) whole = whole == 0 ? 0 : narrow(real(whole), exponent);
    return with_sign(whole, sign);
  }
};

/// Role 0 is the first carrier, and the noise picks the second from among the other roles.
class Carriers {
 public:
  explicit Carriers(int ranks) : others_(std::uint32_t(std::min(ranks - 1, 0xFFFF))) {}

  /// What a role holds: `first`, `second` or 0. Masks take fewer instructions than choices do.
  template <class Word>
  Word share(std::uint32_t role, std::uint32_t noise, Word first, Word second) const {
    const std::uint32_t second_role = 1 + ((noise >> 16) * others_ >> 16);
    return (first & -Word(role == 0)) | (second & -Word(role == second_role));
  }

 private:
  std::uint32_t others_;
};

/// Every addend has the result's sign and is a multiple of one unit, so every partial sum fits.
template <DataType kType>
class Sum {
  using F = NumberFormat<kType>;
  using Word = typename F::Word;
  static constexpr Word kQuarter = F::bit(F::kPrecision - 2);
  static constexpr bool kHasRoom = kQuarter > 4;  // for fillers, on even two ranks

 public:
  explicit Sum(const PatternSpec& spec) : carriers_(spec.ranks), ranks_(Word(spec.ranks)) {
    const Word room = std::min<Word>((kQuarter - 1) / ranks_, 17);
    if (room < 2) return;
    filler_on_ = 1;
    filler_mask_ = std::bit_floor(room - 1) - 1;
  }

  auto result(std::uint32_t noise) const {
    return F::element(F::hashed(noise, F::kPrecision), exponent(noise), noise);
  }

  auto input(std::uint32_t noise, std::uint32_t role) const {
    const std::uint32_t more = stir(noise);
    const Word on = kHasRoom ? filler_on_ : 0;
    const Word base = kHasRoom ? on + (more >> 8 & filler_mask_) : 0;
    const Word all_fillers = ranks_ * base + (on != 0 ? ranks_ / 2 : 0);
    const Word second = 1 + (F::widen(more) & (kQuarter - 1));
    const Word first = F::hashed(noise, F::kPrecision) - all_fillers - second;
    const Word share = carriers_.share(role, more, first, second);
    return F::element(share + base + (role & on), exponent(noise), noise);
  }

 private:
  static int exponent(std::uint32_t noise) { return int(noise >> 28 & 7) + 1 - F::kPrecision; }

  Carriers carriers_;
  Word ranks_;
  Word filler_on_ = 0;
  Word filler_mask_ = 0;
};

/// Only the carriers hold anything, so there are at most three roundings at any rank count.
template <DataType kType>
class FloatMean {
  using F = NumberFormat<kType>;
  using Word = typename F::Word;

 public:
  /// Sums lie near the top of the narrow types' range, to leave room for dividing by n.
  static constexpr int kLowestBinade = kType == DataType::float8_e4m3 ? 6 : 13;
  static constexpr int kLowestUnit = kLowestBinade + 1 - F::kPrecision;

  explicit FloatMean(const PatternSpec& spec)
      : carriers_(spec.ranks), factor_(static_cast<typename F::Real>(mean_factor(spec))) {}

  auto result(std::uint32_t noise) const {
    const auto mean = F::real(F::hashed(noise, F::kPrecision)) * factor_;
    return F::with_sign(F::narrow(mean, exponent(noise)), noise);
  }

  auto input(std::uint32_t noise, std::uint32_t role) const {
    const std::uint32_t more = stir(noise);
    const Word second = 1 + (F::widen(more) & (F::bit(F::kPrecision - 2) - 1));
    const Word first = F::hashed(noise, F::kPrecision) - second;
    return F::element(carriers_.share(role, more, first, second), exponent(noise), noise);
  }

 private:
  static int exponent(std::uint32_t noise) { return kLowestUnit + int(noise >> 30 & 1); }

  Carriers carriers_;
  typename F::Real factor_;
};

/// The quotient is hashed, and the sum is made from it and a remainder.
template <DataType kType>
class IntegerMean {
  using F = NumberFormat<kType>;
  using Word = typename F::Word;

 public:
  static constexpr Word kLargestSum = F::bit(F::kPrecision) - 1;

  explicit IntegerMean(const PatternSpec& spec)
      : carriers_(spec.ranks), ranks_(std::min(Word(spec.ranks), kLargestSum)) {
    const Word quotients = std::bit_floor(std::max<Word>((kLargestSum - ranks_ + 1) / ranks_, 1));
    quotient_mask_ = quotients - 1;
    remainder_mask_ =
        std::bit_floor(std::min<Word>(ranks_, kLargestSum - quotients * ranks_ + 1)) - 1;
  }

  auto result(std::uint32_t noise) const { return F::with_sign(quotient(noise), noise); }

  auto input(std::uint32_t noise, std::uint32_t role) const {
    const std::uint32_t more = stir(noise);
    const Word sum = quotient(noise) * ranks_ + (more >> 8 & remainder_mask_);
    const Word second = sum / 2 & F::widen(more);
    return F::with_sign(carriers_.share(role, more, sum - second, second), noise);
  }

 private:
  Word quotient(std::uint32_t noise) const { return 1 + (F::widen(noise) & quotient_mask_); }

  Carriers carriers_;
  Word ranks_;
  Word quotient_mask_;
  Word remainder_mask_;
};

/// Two factors, each 2 or more, share the significand; the other ranks hold 1.
template <DataType kType>
class Product {
  using F = NumberFormat<kType>;
  using Word = typename F::Word;
  using Stored = typename F::Stored;
  static constexpr int kSecondBits = F::kPrecision / 2;
  static constexpr int kFirstBits = F::kPrecision - kSecondBits;
  static constexpr Word kSign = F::bit(F::kInfo.bits() - 1);

 public:
  explicit Product(const PatternSpec& spec) : carriers_(spec.ranks) {}

  Stored result(std::uint32_t noise) const {
    const Word first = factor(noise, kFirstBits);
    const Word second = factor(stir(noise), kSecondBits);
    if constexpr (F::kInfo.is_float()) {
      const auto magnitude = F::to_real(first & ~kSign) * F::to_real(second & ~kSign);
      return Stored(F::narrow(magnitude, 0) | ((first ^ second) & kSign));
    }
    return Stored(first * second);
  }

  Stored input(std::uint32_t noise, std::uint32_t role) const {
    const std::uint32_t more = stir(noise);
    const Word first = factor(noise, kFirstBits);
    const Word second = factor(more, kSecondBits);
    const Word one = F::element(1, 0, 0);
    return Stored(one ^ carriers_.share(role, more, first ^ one, second ^ one));
  }

 private:
  /// The bits of a number with that many significant bits and any sign; a float lies in 2 to 8.
  static Word factor(std::uint32_t noise, int bits) {
    if constexpr (F::kInfo.is_float()) {
      const int fraction = F::kInfo.fraction_bits();
      const Word hashed_bits = kSign | (F::bit(bits) - 1) << (fraction + 1 - bits);
      return (F::widen(noise) & hashed_bits) | (F::kBias + 1) << fraction;
    }
    return F::with_sign(F::hashed(noise, bits), noise << 15);
  }

  Carriers carriers_;
};

/// Values are chosen by their place in a sorted range; the first carrier's beats all others.
template <DataType kType>
class Extreme {
  using F = NumberFormat<kType>;
  using Word = typename F::Word;
  static constexpr Word kPlaces = F::bit(F::kInfo.is_float() ? F::kPrecision + 2 : F::kPrecision);

 public:
  explicit Extreme(const PatternSpec& spec) : mirror_(spec.op == ReduceOp::min ? kPlaces - 1 : 0) {}

  auto result(std::uint32_t noise) const { return at(winner(noise)); }

  auto input(std::uint32_t noise, std::uint32_t role) const {
    const Word margin = 1 + (F::widen(stir(noise + role)) & (kPlaces / 4 - 1));
    return at(winner(noise) - (role == 0 ? 0 : margin));
  }

 private:
  static Word winner(std::uint32_t noise) {
    const Word place = F::widen(noise) & (kPlaces - 1);
    return place < kPlaces / 4 ? place + kPlaces / 2 : place;
  }

  auto at(Word place) const {
    place ^= mirror_;
    if constexpr (!F::kInfo.is_float()) {
      return typename F::Stored(F::kInfo.is_signed ? place - kPlaces / 2 : place);
    } else {
      const bool negative = place < kPlaces / 2;
      const Word above_one = (negative ? ~place : place) & (kPlaces / 2 - 1);
      return F::with_sign((F::kBias << F::kInfo.fraction_bits()) + above_one,
                          negative ? 1U << 31 : 0);
    }
  }

  Word mirror_;
};

}  // namespace collbench::exact
