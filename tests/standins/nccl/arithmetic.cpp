// The narrow floating types are the CUDA Toolkit's own, so nothing is shared with the reference.

#include "arithmetic.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "standin.hpp"

namespace standin {
namespace {

template <class Visitor>
auto with_type(ncclDataType_t type, const Visitor& visit) {
  switch (type) {
    case ncclInt8:
      return visit(std::int8_t{});
    case ncclUint8:
      return visit(std::uint8_t{});
    case ncclInt32:
      return visit(std::int32_t{});
    case ncclUint32:
      return visit(std::uint32_t{});
    case ncclInt64:
      return visit(std::int64_t{});
    case ncclUint64:
      return visit(std::uint64_t{});
    case ncclFloat16:
      return visit(__half{});
    case ncclBfloat16:
      return visit(__nv_bfloat16{});
    case ncclFloat32:
      return visit(float{});
    case ncclFloat64:
      return visit(double{});
    case ncclFloat8e4m3:
      return visit(__nv_fp8_e4m3{});
    case ncclFloat8e5m2:
      return visit(__nv_fp8_e5m2{});
    default:
      misuse("an unknown data type");
  }
}

/// Sums and products wrap, and a mean divides the wrapped sum.
template <class T>
struct Integers {
  static T prepare(T value, ncclRedOp_t /*op*/, int /*ranks*/) { return value; }

  static T combine(T a, T b, ncclRedOp_t op) {
    if (op == ncclMin) return std::min(a, b);
    if (op == ncclMax) return std::max(a, b);
    const std::uint64_t x = static_cast<std::make_unsigned_t<T>>(a);
    const std::uint64_t y = static_cast<std::make_unsigned_t<T>>(b);
    return static_cast<T>(op == ncclProd ? x * y : x + y);
  }

  static T finish(T value, ncclRedOp_t op, int ranks) {
    using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    return op == ncclAvg ? static_cast<T>(value / static_cast<Wide>(ranks)) : value;
  }
};

/// A mean multiplies each input by 1/n, rounded to the type. Min and max drop a NaN.
template <class T>
struct Floats {
  using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

  /// float8 is computed in float16, and saturates.
  static T narrow(Wide value) {
    if constexpr (sizeof(T) == 1) {
      return T(__half(value));
    } else {
      return T(value);
    }
  }

  static T prepare(T value, ncclRedOp_t op, int ranks) {
    if (op != ncclAvg) return value;
    return narrow(static_cast<Wide>(value) * static_cast<Wide>(T(static_cast<Wide>(1.0 / ranks))));
  }

  static T combine(T a, T b, ncclRedOp_t op) {
    const auto x = static_cast<Wide>(a);
    const auto y = static_cast<Wide>(b);
    if (op == ncclMin) return narrow(std::fmin(x, y));
    if (op == ncclMax) return narrow(std::fmax(x, y));
    return narrow(op == ncclProd ? x * y : x + y);
  }

  /// A switch may start a sum from +0, and so lose the sign of -0.
  static T finish(T value, ncclRedOp_t op, int /*ranks*/) {
    const bool is_zero = static_cast<Wide>(value) == 0;
    const bool starts_from_zero = op == ncclSum && is_zero && setting("STANDIN_NVLS", 0) != 0;
    return starts_from_zero ? narrow(0) : value;
  }
};

template <class T>
Bytes reduce_as(std::span<const Bytes> inputs, ncclRedOp_t op) {
  using Rules = std::conditional_t<std::is_integral_v<T>, Integers<T>, Floats<T>>;
  const auto ranks = static_cast<int>(inputs.size());
  Bytes result(inputs.front().size());
  for (std::size_t offset = 0; offset < result.size(); offset += sizeof(T)) {
    // Each part of the buffer starts round the ring at another rank.
    const std::size_t first = offset * inputs.size() / result.size();
    const auto input = [&](std::size_t step) {
      T value;
      std::memcpy(static_cast<void*>(&value), &inputs[(first + step) % inputs.size()][offset],
                  sizeof value);
      return Rules::prepare(value, op, ranks);
    };
    T value = input(0);
    for (std::size_t step = 1; step < inputs.size(); ++step) {
      value = Rules::combine(value, input(step), op);
    }
    value = Rules::finish(value, op, ranks);
    std::memcpy(&result[offset], &value, sizeof value);
  }
  return result;
}

}  // namespace

std::size_t size_of(ncclDataType_t type) {
  return with_type(type, [](auto element) { return sizeof element; });
}

Bytes reduce(std::span<const Bytes> inputs, ncclDataType_t type, ncclRedOp_t op) {
  return with_type(type, [&](auto element) { return reduce_as<decltype(element)>(inputs, op); });
}

}  // namespace standin
