#include "collectives/backends/cpu/arithmetic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "collectives/core/vectorised.hpp"

namespace collbench {
namespace {

// Each type says how it is stored, and how that converts to and from a number to compute with.

template <class Number>
struct Plain {
  using Stored = Number;
  static Number widen(Number value) { return value; }
  static Number narrow(Number value) { return value; }
};

struct BrainFloat {
  using Stored = std::uint16_t;
  static float widen(Stored bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
  static Stored narrow(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    return Stored(is_nan ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  }
};

struct HalfFloat {
  using Stored = std::uint16_t;
  static constexpr std::uint32_t kRebias = (127 - 15) << 23;
  static constexpr float kSmallestNormal = 0x1p-14F;

  static float widen(Stored bits) {
    const std::uint32_t magnitude = bits & 0x7FFFU;
    const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 2 : 1) * kRebias;
    const auto subnormal = std::bit_cast<std::uint32_t>(float(int(magnitude)) * 0x1p-24F);
    return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000U) << 16);
  }

  static Stored narrow(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7FFFFFFF;
    const std::uint32_t normal =
        std::min((magnitude - kRebias + 0xFFF + (magnitude >> 13 & 1)) >> 13, 0x7C00U);
    // Beside 0.5, a float's last place is a subnormal half's, so the addition does the rounding.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7FF;
    const std::uint32_t finite =
        magnitude < std::bit_cast<std::uint32_t>(kSmallestNormal) ? subnormal : normal;
    return Stored((magnitude > 0x7F800000 ? 0x7E00 : finite) | (bits >> 16 & 0x8000));
  }
};

template <class Action>
auto with_format(DataType type, const Action& action) {
  switch (type) {
    case DataType::float16:
      return action(HalfFloat());
    case DataType::bfloat16:
      return action(BrainFloat());
    case DataType::float32:
      return action(Plain<float>());
    case DataType::float64:
      return action(Plain<double>());
    default:
      return with_unsigned_of(type, [&]<class Unsigned>(Unsigned) {
        return info(type).is_signed ? action(Plain<std::make_signed_t<Unsigned>>())
                                    : action(Plain<Unsigned>());
      });
  }
}

template <ReduceOp kOp, class Number>
Number apply(Number left, Number right) {
  if constexpr (kOp == ReduceOp::min) return std::min(left, right);
  if constexpr (kOp == ReduceOp::max) return std::max(left, right);
  if constexpr (std::is_integral_v<Number> && std::is_signed_v<Number>) {
    using Wrapping = std::make_unsigned_t<Number>;
    return Number(apply<kOp>(Wrapping(left), Wrapping(right)));
  }
  return Number(kOp == ReduceOp::sum ? left + right : left * right);
}

template <class Format, ReduceOp kOp>
void combine(void* out, const void* left, const void* right, std::size_t count) {
  using Stored = typename Format::Stored;
  run_vectorised([=] {
    auto* const results = static_cast<Stored*>(out);
    const auto* const lefts = static_cast<const Stored*>(left);
    const auto* const rights = static_cast<const Stored*>(right);
    for (std::size_t i = 0, end = count; i < end; ++i) {
      results[i] = Format::narrow(apply<kOp>(Format::widen(lefts[i]), Format::widen(rights[i])));
    }
  });
}

template <class Format>
void divide(std::byte* bytes, std::size_t count, int ranks) {
  using Stored = typename Format::Stored;
  using Number = decltype(Format::widen({}));
  // Doubles divide 32-bit integers exactly enough to truncate, and vector units have that division.
  using Dividend =
      std::conditional_t<std::is_integral_v<Number> && sizeof(Number) <= 4, double, Number>;
  run_vectorised([=] {
    auto* const elements = reinterpret_cast<Stored*>(bytes);
    const auto divisor = Dividend(ranks);
    for (std::size_t i = 0, end = count; i < end; ++i) {
      elements[i] = Format::narrow(Number(Dividend(Format::widen(elements[i])) / divisor));
    }
  });
}

}  // namespace

Combine combiner(DataType type, ReduceOp op) {
  return with_format(type, [op]<class Format>(Format) -> Combine {
    if (op == ReduceOp::min) return combine<Format, ReduceOp::min>;
    if (op == ReduceOp::max) return combine<Format, ReduceOp::max>;
    if (op == ReduceOp::product) return combine<Format, ReduceOp::product>;
    return combine<Format, ReduceOp::sum>;
  });
}

void finish_reduction(std::byte* elements, std::size_t count, DataType type, ReduceOp op,
                      int ranks) {
  if (op != ReduceOp::mean) return;
  with_format(type, [&]<class Format>(Format) { divide<Format>(elements, count, ranks); });
}

void add_emulation(Support& support, std::string_view how) {
  if (support.level == Support::Level::unsupported) return;
  support.level = Support::Level::emulated;
  support.reason += fmt::format("{}{}", support.reason.empty() ? "" : "; ", how);
}

Support arithmetic_support(const Request& request, std::string_view library) {
  if (is_float8(request.type)) {
    return {Support::Level::unsupported, fmt::format("{} has no float8 types", library)};
  }
  Support support;
  if (size_of(request.type) == 2) {
    add_emulation(support, request.op ? "16-bit floats are reduced by collbench's own function"
                                      : "16-bit floats are moved as two-byte elements");
  }
  if (request.op == ReduceOp::mean) {
    add_emulation(support, "mean is computed as a sum followed by a division");
  }
  return support;
}

}  // namespace collbench
