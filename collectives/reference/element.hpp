#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "collectives/core/data_type.hpp"

namespace collbench {

// One element at a time, for set-up and for explaining failures. None of it needs to be fast.

using Bits = std::uint64_t;
/// Holds every value of every data type exactly.
using Value = long double;

Bits load(DataType type, std::span<const std::byte> elements, std::size_t index);
void store(DataType type, std::span<std::byte> elements, std::size_t index, Bits bits);

Value decode(DataType type, Bits bits);
/// Floats round to the nearest even; integers truncate toward zero, then wrap.
Bits encode(DataType type, Value value);

Value smallest_normal(DataType type);
Value largest_finite(DataType type);

/// How many representable values lie from one to the other; very many when their signs differ.
constexpr std::uint64_t ulps_between(Bits first, Bits second) {
  return first > second ? first - second : second - first;
}

/// The byte that outputs hold before a checked call: NaN in every floating type, and in integers a
/// value that exact data never produces.
constexpr std::byte poison_byte(DataType type) {
  return info(type).is_float() ? std::byte{0xFF} : std::byte{0x80};
}
constexpr Bits poison_bits(DataType type) {
  return 0x0101010101010101 * static_cast<Bits>(poison_byte(type)) >> (64 - info(type).bits());
}

/// "1.5 (0x3fc00000)".
std::string describe_element(DataType type, Bits bits);

}  // namespace collbench
