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

TEST(PassTimes, CountWhatOverlapsOnceAndWhatIsSampledSeveralTimes) {
  const PassTimes whole = pass_times({{0, false, 0, 10}, {0, true, 10, 30}, {1, true, 20, 45}});
  EXPECT_DOUBLE_EQ(whole.total_us, 45);
  EXPECT_DOUBLE_EQ(whole.communication_us, 35);
  const PassTimes sampled =
      pass_times({{0, true, 0, 10}, {1, false, 10, 12, 8}, {1, true, 12, 15, 8}});
  EXPECT_DOUBLE_EQ(sampled.total_us, 10 + 8 * 5);
  EXPECT_DOUBLE_EQ(sampled.communication_us, 10 + 8 * 3);
}

}  // namespace

}  // namespace collbench
