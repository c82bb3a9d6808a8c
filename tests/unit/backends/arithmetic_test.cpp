#include "collectives/backends/cpu/arithmetic.hpp"

#include <gmock/gmock.h>

namespace collbench {
namespace {

using testing::ElementsAre;

template <class Element>
std::vector<Element> combined(DataType type, ReduceOp op, std::vector<Element> left,
                              const std::vector<Element>& right, int ranks = 2) {
  combiner(type, op)(left.data(), left.data(), right.data(), left.size());
  finish_reduction(reinterpret_cast<std::byte*>(left.data()), left.size(), type, op, ranks);
  return left;
}

TEST(HostArithmetic, HalfFloatsRoundToEvenOverflowAndKeepSubnormals) {
  // 2048 + 1, 2048 + 3, the largest twice, the smallest twice, infinity less infinity.
  EXPECT_THAT(
      combined<std::uint16_t>(DataType::float16, ReduceOp::sum, {0x6800, 0x6800, 0x7BFF, 1, 0x7C00},
                              {0x3C00, 0x4200, 0x7BFF, 1, 0xFC00}),
      ElementsAre(0x6800, 0x6802, 0x7C00, 2, testing::AnyOf(0x7E00, 0xFE00)));
  // 256 + 1 and 256 + 3.
  EXPECT_THAT(combined<std::uint16_t>(DataType::bfloat16, ReduceOp::sum, {0x4380, 0x4380},
                                      {0x3F80, 0x4040}),
              ElementsAre(0x4380, 0x4382));
}

TEST(HostArithmetic, IntegersKeepTheirSignednessAndMeansTruncateTowardZero) {
  EXPECT_THAT(combined<std::uint8_t>(DataType::uint8, ReduceOp::max, {200}, {1}), ElementsAre(200));
  EXPECT_THAT(combined<std::int8_t>(DataType::int8, ReduceOp::min, {-3}, {1}), ElementsAre(-3));
  EXPECT_THAT(combined<std::int32_t>(DataType::int32, ReduceOp::mean, {-7, 7}, {0, 0}, 3),
              ElementsAre(-2, 2));
}

}  // namespace
}  // namespace collbench
