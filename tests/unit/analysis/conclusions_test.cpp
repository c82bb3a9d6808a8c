#include "collectives/analysis/sweeps/conclusions.hpp"

#include <gtest/gtest.h>

namespace collbench {
namespace {

Result timed(CaseKey key, double time_us, ResultStatus status = ResultStatus::passed) {
  return {.key = std::move(key), .status = status, .time_us = {.median = time_us}};
}

CaseKey sized(std::uint64_t bytes) { return {.collective = "broadcast", .bytes = bytes}; }

CaseKey gradients(const char* strategy, std::optional<std::uint64_t> bucket_bytes = {}) {
  return {
      .collective = "grad_sync", .bytes = 100, .strategy = strategy, .bucket_bytes = bucket_bytes};
}

TEST(Conclusions, DescribeASweepByItsValidResults) {
  const std::vector results{timed(sized(0), 0.1),
                            timed(sized(10), 5),
                            timed(sized(100), 4),
                            timed(sized(10'000), 10),
                            timed(sized(100'000), 50),
                            timed(sized(200'000), 1, ResultStatus::wrong),
                            timed(sized(400'000), 400),
                            Result{.key = sized(800'000), .status = ResultStatus::skipped},
                            timed({.collective = "all_gather", .bytes = 8}, 1)};
  const auto sweeps = draw_conclusions(results).sweeps;
  ASSERT_EQ(sweeps.size(), 1U);
  EXPECT_EQ(sweeps[0].sweep_id, "broadcast/world");
  EXPECT_EQ(sweeps[0].latency_floor_us, 4);
  EXPECT_EQ(sweeps[0].peak_algbw_gbytes_s, 2);
  EXPECT_EQ(sweeps[0].peak_bytes, 100'000U);
  EXPECT_EQ(sweeps[0].half_peak_bytes, 10'000U);
}

TEST(Conclusions, NameTheBestStrategyAndTheSmallestGoodBucket) {
  const std::vector results{timed(gradients("per_tensor"), 300),
                            timed(gradients("flat"), 400),
                            timed(gradients("bucketed", 1), 106),
                            timed(gradients("bucketed", 4), 100),
                            timed(gradients("bucketed", 2), 104),
                            timed(gradients("bucketed", 8), 1, ResultStatus::wrong)};
  const Conclusions conclusions = draw_conclusions(results);
  EXPECT_TRUE(conclusions.sweeps.empty());
  const PatternSummary& pattern = conclusions.patterns.at(0);
  EXPECT_EQ(pattern.strategies.size(), 5U);
  EXPECT_EQ(pattern.best.bucket_bytes, 4U);
  EXPECT_EQ(pattern.baseline, "per_tensor");
  EXPECT_EQ(pattern.speedup, 3);
  EXPECT_EQ(pattern.smallest_good_bucket_bytes, 2U);
}

TEST(Conclusions, KeepOneScalarApartFromADictionary) {
  const auto metrics = [](const char* strategy, std::uint64_t bytes) {
    return CaseKey{.collective = "metric_sync", .bytes = bytes, .strategy = strategy};
  };
  const std::vector results{timed(metrics("scalar", 4), 1), timed(metrics("per_key", 4), 20),
                            timed(metrics("flat", 80), 2)};
  const PatternSummary pattern = draw_conclusions(results).patterns.at(0);
  EXPECT_EQ(pattern.best.strategy, "flat");
  EXPECT_EQ(pattern.speedup, 10);
  EXPECT_EQ(pattern.smallest_good_bucket_bytes, std::nullopt);
}

}  // namespace
}  // namespace collbench
