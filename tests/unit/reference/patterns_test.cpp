#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "plain_reduction.hpp"

namespace collbench {
namespace {

template <class Test>
void for_every_type_and_op(const Test& test) {
  for (const DataTypeInfo& type : kDataTypes) {
    for (const auto& op : kReduceOps) {
      SCOPED_TRACE(testing::Message() << type.name << " " << op.name);
      test(type.value, op.value);
    }
  }
}

std::vector<int> shuffled_ranks(int ranks, std::uint64_t seed) {
  std::vector<int> order = all_ranks(ranks);
  std::shuffle(order.begin(), order.end(), std::mt19937_64(seed));
  return order;
}

std::uint64_t wrong_elements(const PatternSpec& spec, std::uint64_t first, std::size_t count) {
  const auto pattern = make_pattern(spec);
  if (pattern->unchecked_reason()) return 0;
  const Bytes result = reduce_plainly(*pattern, shuffled_ranks(spec.ranks, spec.key), first, count);
  return pattern->compare(kReduced, first, result).count;
}

std::size_t index_below(std::size_t end) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, end));
}

PatternSpec any_spec(DataKind data, std::size_t most_ranks) {
  return {.type = kDataTypes[index_below(kDataTypes.size())].value,
          .op = kReduceOps[index_below(kReduceOps.size())].value,
          .ranks = 1 + static_cast<int>(index_below(most_ranks)),
          .key = *rc::gen::arbitrary<std::uint64_t>(),
          .data = data,
          .mean = *rc::gen::element(MeanArithmetic::divide_sum, MeanArithmetic::scale_inputs)};
}

RC_GTEST_PROP(Patterns, ExactDataMatchesAPlainLoopInAnyOrder, (std::uint64_t index)) {
  RC_ASSERT(wrong_elements(any_spec(DataKind::exact, 300), index >> 20, 100) == 0U);
}

RC_GTEST_PROP(Patterns, RandomDataStaysWithinItsBoundInAnyOrder, (std::uint32_t index)) {
  RC_ASSERT(wrong_elements(any_spec(DataKind::random, 24), index, 100) == 0U);
}

RC_GTEST_PROP(Patterns, EdgeDataMatchesAPlainLoopInAnyOrder, (std::uint32_t index)) {
  RC_ASSERT(wrong_elements(any_spec(DataKind::edge, 24), index, 200) == 0U);
}

TEST(Patterns, OnlyASumOfZerosMayHaveEitherSign) {
  constexpr Bits kMinusZero = 0x80000000;
  for (const auto& op : kReduceOps) {
    const auto pattern = make_pattern({DataType::float32, op.value, 4, 7, DataKind::edge});
    const bool adds = op.value == ReduceOp::sum || op.value == ReduceOp::mean;
    EXPECT_EQ(pattern->accepts(kMinusZero, 0), adds) << op.name;
    EXPECT_EQ(pattern->accepts(0, kMinusZero), adds) << op.name;
    EXPECT_FALSE(pattern->accepts(kMinusZero, 1)) << op.name;
  }
  EXPECT_FALSE(make_pattern({DataType::int32, ReduceOp::sum, 4, 7})->accepts(0, kMinusZero));
}

TEST(Patterns, HoldForEveryTypeAndOpUpTo65536Ranks) {
  for_every_type_and_op([](DataType type, ReduceOp op) {
    for (const int ranks : {1, 2, 3, 5, 7, 31, 64, 65, 127, 1000, 65536}) {
      const std::size_t count = ranks > 1000 ? 2 : ranks > 7 ? 40 : 3000;
      for (const auto mean : {MeanArithmetic::divide_sum, MeanArithmetic::scale_inputs}) {
        EXPECT_EQ(wrong_elements({type, op, ranks, 7, DataKind::exact, mean}, 1020, count), 0)
            << ranks;
        if (op != ReduceOp::mean) break;
      }
    }
  });
}

TEST(Patterns, EveryRankMattersInAnyBufferOfAsManyElements) {
  for_every_type_and_op([](DataType type, ReduceOp op) {
    for (const int ranks : {2, 3, 8, 21}) {
      const auto pattern = make_pattern({type, op, ranks, 11});
      for (int dropped = 0; dropped < ranks; ++dropped) {
        std::vector<int> rest = all_ranks(ranks);
        std::erase(rest, dropped);
        const Bytes result = reduce_plainly(*pattern, rest, 1015, std::size_t(ranks));
        EXPECT_GT(pattern->compare(kReduced, 1015, result).count, 0) << dropped << " of " << ranks;
      }
    }
  });
}

TEST(Patterns, ResultsVaryAndAreNeverZeroOneOrPoison) {
  for_every_type_and_op([](DataType type, ReduceOp op) {
    for (const int ranks : {4, 65536}) {
      const auto pattern = make_pattern({type, op, ranks, 3});
      if (pattern->unchecked_reason()) continue;
      const Bytes results = stream(*pattern, kReduced, 0, 4096);
      std::set<Bits> seen;
      for (std::size_t i = 0; i < 4096; ++i) seen.insert(load(type, results, i));
      EXPECT_GE(seen.size(), size_of(type) == 1 ? 8 : size_of(type) == 2 ? 150 : 3500);
      EXPECT_FALSE(seen.contains(poison_bits(type)));
      if (op != ReduceOp::product && op != ReduceOp::sum) continue;
      EXPECT_FALSE(seen.contains(encode(type, 0)));
      EXPECT_FALSE(op == ReduceOp::product && seen.contains(encode(type, 1)));
    }
  });
}

TEST(Patterns, DataDiffersByRankCallAndPosition) {
  for (const std::optional<ReduceOp> op : {std::optional<ReduceOp>(), {ReduceOp::sum}}) {
    const auto pattern = make_pattern({DataType::float32, op, 4, 1});
    const Bytes base = stream(*pattern, 0, 0, 8);
    EXPECT_EQ(base, stream(*make_pattern({DataType::float32, op, 4, 1}), 0, 0, 8));
    EXPECT_NE(base, stream(*pattern, 1, 0, 8));
    EXPECT_NE(base, stream(*make_pattern({DataType::float32, op, 4, 2}), 0, 0, 8));
    for (const std::uint64_t index : {4ULL, 1024ULL, 1ULL << 32}) {
      EXPECT_NE(base, stream(*pattern, 0, index, 8));
    }
  }
}

TEST(Patterns, OnlyAFloatingMeanToleratesAFlippedLowestBit) {
  for_every_type_and_op([](DataType type, ReduceOp op) {
    for (const int ranks : {3, 4}) {
      const auto pattern = make_pattern({type, op, ranks, 5});
      Bytes results = stream(*pattern, kReduced, 0, 2000);
      results[1500 * size_of(type)] ^= std::byte{1};
      const bool tolerated = op == ReduceOp::mean && info(type).is_float() && ranks == 3;
      EXPECT_EQ(pattern->tolerance_ulps(), tolerated ? 2 : 0);
      EXPECT_EQ(pattern->compare(kReduced, 0, results).count, tolerated ? 0 : 1);
      results[1500 * size_of(type)] ^= std::byte{8};
      EXPECT_EQ(pattern->compare(kReduced, 0, results).first, 1500);
    }
  });
}

TEST(Patterns, SayWhenTheTypeLeavesNothingToCheck) {
  const auto reason = [](DataType type, int ranks) {
    return make_pattern(
               {type, ReduceOp::mean, ranks, 0, DataKind::exact, MeanArithmetic::scale_inputs})
        ->unchecked_reason();
  };
  EXPECT_FALSE(reason(DataType::int8, 127));
  EXPECT_TRUE(reason(DataType::int8, 128));
  EXPECT_FALSE(reason(DataType::float8_e4m3, 1023));
  EXPECT_TRUE(reason(DataType::float8_e4m3, 1024));
  EXPECT_FALSE(reason(DataType::float16, 65536));
}

TEST(Patterns, RandomDataIsStandardNormalAndFailsPastItsBound) {
  const auto pattern = make_pattern({DataType::float32, ReduceOp::sum, 4, 9, DataKind::random});
  const Bytes inputs = stream(*pattern, 2, 0, 20000);
  Value sum = 0, squares = 0;
  for (std::size_t i = 0; i < 20000; ++i) {
    const Value value = decode(DataType::float32, load(DataType::float32, inputs, i));
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(double(sum / 20000), 0, 0.03);
  EXPECT_NEAR(double(squares / 20000), 1, 0.03);

  Bytes result = reduce_plainly(*pattern, all_ranks(4), 0, 100);
  EXPECT_GT(pattern->compare(kReduced, 0, result).numerics.value().max_abs_error, 0);
  for (std::size_t i = 0; i < 100; ++i) result[4 * i] = std::byte{0};
  EXPECT_GT(pattern->compare(kReduced, 0, result).count, 50);
}

TEST(Patterns, ANonFiniteValueMustReachJustItsPosition) {
  constexpr DataType kType = DataType::bfloat16;
  const auto pattern = make_pattern({kType, ReduceOp::mean, 3, 4, DataKind::non_finite});
  Bytes result = reduce_plainly(*pattern, all_ranks(3), 0, 3072);
  EXPECT_EQ(pattern->compare(kReduced, 0, result).count, 0);
  for (std::size_t i = 0; i < 3072; ++i) {
    if (!std::isfinite(decode(kType, load(kType, result, i)))) {
      store(kType, result, i, encode(kType, largest_finite(kType)));
    }
  }
  EXPECT_EQ(pattern->compare(kReduced, 0, result).count, 3);
}

TEST(Elements, NarrowFloatsRoundTripAndRoundToEven) {
  for (const DataType type :
       {DataType::float16, DataType::bfloat16, DataType::float8_e4m3, DataType::float8_e5m2}) {
    for (Bits bits = 0; bits < Bits{1} << info(type).bits(); ++bits) {
      if (!std::isnan(decode(type, bits))) {
        ASSERT_EQ(encode(type, decode(type, bits)), bits);
      }
    }
  }
  EXPECT_EQ(decode(DataType::float16, 0x3C00), 1);
  EXPECT_EQ(largest_finite(DataType::float16), 65504);
  EXPECT_EQ(largest_finite(DataType::float8_e4m3), 448);
  EXPECT_EQ(decode(DataType::float8_e4m3, encode(DataType::float8_e4m3, 1 / 3.0L)), 0.34375);
  EXPECT_EQ(decode(DataType::float16, encode(DataType::float16, 2049)), 2048);
  EXPECT_EQ(describe_element(DataType::int8, 0x80), "-128 (0x80)");
}

}  // namespace
}  // namespace collbench
