#include <gmock/gmock.h>

#include "collectives/core/errors.hpp"
#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/pass_times.hpp"
#include "collectives/workloads/workload.hpp"

namespace collbench {

namespace {

class Workloads : public testing::Test {
 protected:
  PlannedCase one_way(const Collective& kind, int from, int to) const {
    return {{.collective = &kind, .bytes = 8, .root = from, .receiver = to}};
  }

  Workload of(std::vector<PlannedCase> cases) const {
    return each_once("test", {world}, std::move(cases));
  }

  const Layout world{"world", {{0, 1, 2}}};
  const Collective send = send_step();
  const Collective receive = receive_step();
};

TEST_F(Workloads, TheNthReceiveHasTheDataOfTheNthSendBetweenTheSameRanks) {
  const auto seeds = case_seeds(of({one_way(send, 0, 1), one_way(send, 0, 2), one_way(send, 0, 1),
                                    one_way(receive, 0, 1), one_way(receive, 0, 1)}),
                                7);
  EXPECT_EQ(seeds[3], seeds[0]);
  EXPECT_EQ(seeds[4], seeds[2]);
  EXPECT_NE(seeds[0], seeds[1]);
  EXPECT_NE(seeds[0], seeds[2]);
}

TEST_F(Workloads, ASendNeedsTwoRanksOfItsGroup) {
  EXPECT_NO_THROW(require_fit(one_way(send, 0, 2).what, world));
  EXPECT_THROW(require_fit(one_way(send, 1, 1).what, world), UsageError);
  EXPECT_THROW(require_fit(one_way(receive, 0, 3).what, world), UsageError);
}

/// A step on each of these queues.
Workload on_queues(std::initializer_list<std::size_t> queues) {
  std::vector<PlannedCase> cases;
  for (const std::size_t queue : queues) cases.push_back({.queue = queue});
  return each_once("test", {}, cases);
}

TEST(PassTimes, CountWhatOverlapsOnce) {
  const std::vector<StepSpan> spans{
      {0, false, 0, 10}, {0, true, 10, 30}, {1, true, 20, 45}, {2, false, 30, 50}};
  const PassTimes times = pass_times(on_queues({0, 1, 0}), spans);
  EXPECT_DOUBLE_EQ(times.total_us, 50);
  EXPECT_DOUBLE_EQ(times.communication_us, 35);
}

TEST(PassTimes, ScaleASampleUpEvenBehindALongerCall) {
  Workload workload = on_queues({1, 0, 0});
  workload.steps[1].weight = 100;
  workload.steps[2].waits_for = {1};
  const std::vector<StepSpan> spans{{0, true, 0, 50}, {1, true, 0, 3}, {2, true, 50, 57}};
  EXPECT_DOUBLE_EQ(pass_times(workload, spans).total_us, 100 * 3 + 7);
  workload.steps[1].weight = 10;
  EXPECT_DOUBLE_EQ(pass_times(workload, spans).total_us, 50 + 7);
}

}  // namespace

}  // namespace collbench
