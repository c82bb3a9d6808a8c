#include "collectives/measure/timeline.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace collbench {
namespace {

TEST(Timeline, StaysShortAndKeepsEveryDipAndFault) {
  constexpr int kCases = 100'000;
  std::vector<TimelinePoint> timeline;
  for (int i = 1; i <= kCases; ++i) {
    add_to_timeline(timeline, Seconds(i), i == 777 ? 0.1 : i > kCases / 2 ? 0.5 : 1, i == 60'000);
  }
  EXPECT_GE(timeline.size(), 128U);
  EXPECT_LE(timeline.size(), 256U);
  EXPECT_EQ(timeline.back().elapsed_s, kCases);
  EXPECT_DOUBLE_EQ(timeline.front().speed, 1);
  EXPECT_DOUBLE_EQ(timeline.back().speed, 0.5);
  const TimelinePoint dip = std::ranges::min(timeline, {}, &TimelinePoint::lowest_speed);
  EXPECT_EQ(dip.lowest_speed, 0.1);
  EXPECT_NEAR(dip.elapsed_s, 777, kCases / 128.0);
  EXPECT_EQ(std::ranges::count(timeline, 1U, &TimelinePoint::wrong_cases), 1);
}

}  // namespace
}  // namespace collbench
