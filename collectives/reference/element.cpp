#include "collectives/reference/element.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace collbench {
namespace {

static_assert(std::endian::native == std::endian::little);
static_assert(std::numeric_limits<Value>::digits >= 64);

constexpr Bits low_bits(int count) { return ~Bits{0} >> (64 - count); }
constexpr Bits sign_bit(const DataTypeInfo& type) { return Bits{1} << (type.bits() - 1); }
constexpr int lowest_exponent(const DataTypeInfo& type) {
  return 2 - (1 << (type.exponent_bits - 1));
}

/// The first magnitude that is not finite. e4m3 has no infinity and a single NaN.
constexpr Bits first_non_finite(const DataTypeInfo& type) {
  if (type.value == DataType::float8_e4m3) return 0x7F;
  return low_bits(type.exponent_bits) << type.fraction_bits();
}

Value decode_magnitude(const DataTypeInfo& type, Bits magnitude) {
  if (magnitude >= first_non_finite(type)) {
    const bool infinite = (magnitude & low_bits(type.fraction_bits())) == 0;
    return infinite ? HUGE_VALL : std::numeric_limits<Value>::quiet_NaN();
  }
  const Bits binade = std::max<Bits>(magnitude >> type.fraction_bits(), 1) - 1;
  const Bits significand = magnitude - (binade << type.fraction_bits());
  return std::ldexp(static_cast<Value>(significand),
                    static_cast<int>(binade) + lowest_exponent(type) - type.fraction_bits());
}

Bits encode_magnitude(const DataTypeInfo& type, Value magnitude) {
  if (std::isnan(magnitude)) return low_bits(type.bits() - 1);
  const int exponent = std::max(std::ilogb(magnitude), lowest_exponent(type));
  if (exponent > 2 - lowest_exponent(type)) return first_non_finite(type);
  const auto significand =
      static_cast<Bits>(std::llrint(std::ldexp(magnitude, type.fraction_bits() - exponent)));
  const auto binade = static_cast<Bits>(exponent - lowest_exponent(type));
  return std::min((binade << type.fraction_bits()) + significand, first_non_finite(type));
}

}  // namespace

Bits load(DataType type, std::span<const std::byte> elements, std::size_t index) {
  Bits bits = 0;
  std::memcpy(&bits, &elements[index * size_of(type)], size_of(type));
  return bits;
}

void store(DataType type, std::span<std::byte> elements, std::size_t index, Bits bits) {
  std::memcpy(&elements[index * size_of(type)], &bits, size_of(type));
}

Value decode(DataType type, Bits bits) {
  const DataTypeInfo& format = info(type);
  const bool negative = format.is_signed && (bits & sign_bit(format)) != 0;
  if (!format.is_float()) {
    return static_cast<Value>(bits) - (negative ? std::ldexp(1.0L, format.bits()) : 0);
  }
  const Value magnitude = decode_magnitude(format, bits & ~sign_bit(format));
  return negative ? -magnitude : magnitude;
}

Bits encode(DataType type, Value value) {
  if (type == DataType::float32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  const DataTypeInfo& format = info(type);
  if (format.is_float()) {
    return encode_magnitude(format, std::abs(value)) | (std::signbit(value) ? sign_bit(format) : 0);
  }
  if (!std::isfinite(value)) return 0;
  const auto magnitude = static_cast<Bits>(std::fmod(std::abs(value), 0x1p64L));
  return (value < 0 ? -magnitude : magnitude) & low_bits(format.bits());
}

Value smallest_normal(DataType type) { return std::ldexp(1.0L, lowest_exponent(info(type))); }

Value largest_finite(DataType type) {
  const DataTypeInfo& format = info(type);
  return decode(type, format.is_float() ? first_non_finite(format) - 1
                                        : low_bits(format.bits() - (format.is_signed ? 1 : 0)));
}

std::string describe_element(DataType type, Bits bits) {
  const Value value = decode(type, bits);
  const std::string number = !info(type).is_float()      ? fmt::format("{:.0f}", value)
                             : type == DataType::float64 ? fmt::format("{}", double(value))
                                                         : fmt::format("{}", float(value));
  return fmt::format("{} (0x{:0{}x})", number, bits, 2 * size_of(type));
}

}  // namespace collbench
