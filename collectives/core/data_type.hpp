#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "collectives/core/names.hpp"

namespace collbench {

enum class DataType : std::uint8_t {
  float32,
  float16,
  bfloat16,
  float64,
  int8,
  uint8,
  int32,
  uint32,
  int64,
  uint64,
  float8_e4m3,
  float8_e5m2,
};

struct DataTypeInfo {
  DataType value;
  std::string_view name;
  std::string_view aliases;
  std::size_t bytes;
  bool is_signed;
  int exponent_bits;  // 0 for integers

  constexpr bool is_float() const { return exponent_bits > 0; }
  constexpr int bits() const { return static_cast<int>(8 * bytes); }
  constexpr int fraction_bits() const { return bits() - 1 - exponent_bits; }
};

inline constexpr std::array<DataTypeInfo, 12> kDataTypes{{
    {DataType::float32, "float32", "fp32 f32 float single", 4, true, 8},
    {DataType::float16, "float16", "fp16 f16 half", 2, true, 5},
    {DataType::bfloat16, "bfloat16", "bf16 bfloat", 2, true, 8},
    {DataType::float64, "float64", "fp64 f64 double", 8, true, 11},
    {DataType::int8, "int8", "i8 char", 1, true, 0},
    {DataType::uint8, "uint8", "u8 byte", 1, false, 0},
    {DataType::int32, "int32", "i32 int", 4, true, 0},
    {DataType::uint32, "uint32", "u32 uint", 4, false, 0},
    {DataType::int64, "int64", "i64 long", 8, true, 0},
    {DataType::uint64, "uint64", "u64 ulong", 8, false, 0},
    {DataType::float8_e4m3, "float8_e4m3", "f8e4m3 fp8e4m3 e4m3 float8_e4m3fn", 1, true, 4},
    {DataType::float8_e5m2, "float8_e5m2", "f8e5m2 fp8e5m2 e5m2", 1, true, 5},
}};

constexpr const DataTypeInfo& info(DataType type) {
  return kDataTypes[static_cast<std::size_t>(type)];
}
constexpr std::string_view name_of(DataType type) { return info(type).name; }
constexpr std::size_t size_of(DataType type) { return info(type).bytes; }
constexpr bool is_float8(DataType type) { return info(type).is_float() && size_of(type) == 1; }

/// Calls `action` with a zero of the unsigned integer type that is as wide as `type`.
template <class Action>
auto with_unsigned_of(DataType type, const Action& action) {
  if (size_of(type) == 1) return action(std::uint8_t{});
  if (size_of(type) == 2) return action(std::uint16_t{});
  if (size_of(type) == 4) return action(std::uint32_t{});
  return action(std::uint64_t{});
}

enum class ReduceOp : std::uint8_t { sum, mean, min, max, product };

inline constexpr std::array<Named<ReduceOp>, 5> kReduceOps{{
    {ReduceOp::sum, "sum", "add"},
    {ReduceOp::mean, "mean", "avg average"},
    {ReduceOp::min, "min", "minimum"},
    {ReduceOp::max, "max", "maximum"},
    {ReduceOp::product, "product", "prod mul"},
}};

constexpr std::string_view name_of(ReduceOp op) { return name_in(kReduceOps, op); }

/// How a backend computes a floating mean. An integer mean always divides the sum.
enum class MeanArithmetic : std::uint8_t {
  divide_sum,
  scale_inputs,  // rounds 1/n to the element type, multiplies each input by it, then sums
};

}  // namespace collbench
