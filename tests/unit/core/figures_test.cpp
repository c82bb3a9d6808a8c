#include "collectives/core/figures.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace collbench {
namespace {

TEST(Figures, TakeTheUnitThatSuitsThem) {
  EXPECT_EQ(format_time(149935.59), "150 ms");
  EXPECT_EQ(format_time(999.7), "1 ms");
  EXPECT_EQ(format_time(3.4e6), "3.40 s");
  EXPECT_EQ(format_time(5e9), "5000 s");
  EXPECT_EQ(format_time(NAN), "-");
  EXPECT_EQ(format_speed(0.00125), "1.25 MB/s");
  EXPECT_EQ(format_speed(0.00002), "20 kB/s");
  EXPECT_EQ(format_speed(1800), "1800 GB/s");
  EXPECT_EQ(format_speed(449.6, 4), "449.6 GB/s");
  EXPECT_EQ(format_speed(std::nullopt), "-");
}

TEST(Figures, GiveTheSizeThatWasAskedFor) {
  EXPECT_EQ(nominal_size(1048572), kMiB);
  EXPECT_EQ(nominal_size(1020), kKiB);
  for (const std::uint64_t bytes : {0UL, 12UL, 1000UL, 3 * kMiB, UINT64_MAX}) {
    EXPECT_EQ(nominal_size(bytes), bytes);
  }
}

TEST(Figures, RoundAnEstimate) {
  EXPECT_EQ(format_estimate(Seconds(0.1)), "1 s");
  EXPECT_EQ(format_estimate(Seconds(43)), "45 s");
  EXPECT_EQ(format_estimate(Seconds(700)), "12 min");
  EXPECT_EQ(format_estimate(Seconds(9000)), "2.5 h");
}

}  // namespace
}  // namespace collbench
