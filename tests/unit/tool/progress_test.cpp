#include "tool/io/progress.hpp"

#include <gmock/gmock.h>

#include "tool/commands/run/forecast.hpp"

namespace collbench {
namespace {

TEST(Progress, ComesLessAndLessOftenInALog) {
  LogSchedule schedule;
  std::vector<int> times_s;
  for (int time_s = 0; time_s < 300; ++time_s) {
    if (schedule.is_due(Seconds(time_s))) times_s.push_back(time_s);
  }
  EXPECT_THAT(times_s, testing::ElementsAre(10, 20, 40, 80, 140, 200, 260));
  schedule.stop();
  EXPECT_FALSE(schedule.is_due(Seconds(1e6)));
}

TEST(Progress, SaysWhatIsKnown) {
  EXPECT_EQ(describe_outlook(0, std::nullopt), "");
  EXPECT_EQ(describe_outlook(2, Seconds(41)), "; 2 cases failed; about 40 s left");
}

class Forecasts : public testing::Test {
 protected:
  Forecasts() {
    plan_.cases.assign(100, {{.collective = &step_named("all_reduce"), .bytes = 1024}, 0});
    plan_.method.budget = Seconds(1);
  }

  Plan plan_{.layouts = {{"world", {{0, 1}}}}};
  Cluster cluster_{.host_of_rank = {0, 0}};
};

TEST_F(Forecasts, FollowThePaceSoFar) {
  const Forecast forecast(plan_, cluster_);
  EXPECT_LT(forecast.total(), Seconds(110));
  EXPECT_NEAR(forecast.time_left(75, Seconds(3000)).value().count(), 1000, 50);
  EXPECT_EQ(forecast.time_left(100, Seconds(4000)), std::nullopt);
}

TEST_F(Forecasts, GiveNoTimeForAnEndlessRun) {
  EXPECT_EQ(Forecast(plan_, cluster_, {.passes = kEndlessPasses}).time_left(10, Seconds(5)),
            std::nullopt);
}

TEST_F(Forecasts, CanUseThePaceAlone) {
  plan_.method.budget = Seconds(0.01);
  const Forecast forecast(plan_, cluster_);
  EXPECT_EQ(forecast.time_left_in_proportion(0, Seconds(1)), std::nullopt);
  EXPECT_NEAR(forecast.time_left_in_proportion(25, Seconds(15)).value().count(), 45, 0.01);
  EXPECT_EQ(forecast.time_left_in_proportion(100, Seconds(60)), std::nullopt);
}

TEST_F(Forecasts, KnowThatALongRunEndsAtItsDurationButFinishesOnePass) {
  EXPECT_EQ(Forecast(plan_, cluster_, {.duration = Seconds(600)}).time_left(100, Seconds(500)),
            Seconds(100));
  EXPECT_EQ(Forecast(plan_, cluster_, {.duration = Seconds(1)}).total(),
            Forecast(plan_, cluster_).total());
}

}  // namespace
}  // namespace collbench
