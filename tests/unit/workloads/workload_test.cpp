#include <gmock/gmock.h>

#include "collectives/core/errors.hpp"
#include "collectives/workloads/collectives.hpp"
#include "collectives/workloads/workload.hpp"

namespace collbench {

namespace {

class Workloads : public testing::Test {
 protected:
  Step one_way(const Collective& kind, int from, int to) const {
    return {{.collective = &kind, .bytes = 8, .root = from, .receiver = to}};
  }

  Workload of(std::vector<Step> steps) const {
    return {"test", {{"world", {{0, 1, 2}}}}, std::move(steps)};
  }

  const Collective send = send_step();
  const Collective receive = receive_step();
};

TEST_F(Workloads, TheNthReceiveHasTheDataOfTheNthSendBetweenTheSameRanks) {
  const auto seeds = step_seeds(of({one_way(send, 0, 1), one_way(send, 0, 2), one_way(send, 0, 1),
                                    one_way(receive, 0, 1), one_way(receive, 0, 1)}),
                                7);
  EXPECT_EQ(seeds[3], seeds[0]);
  EXPECT_EQ(seeds[4], seeds[2]);
  EXPECT_NE(seeds[0], seeds[1]);
  EXPECT_NE(seeds[0], seeds[2]);
}

TEST_F(Workloads, AStepThatRefersToWhatIsNotThereIsRefused) {
  const Case fine = one_way(send, 0, 1).what;
  EXPECT_NO_THROW(require_valid(of({{fine}, {.what = fine, .after = {0}}})));
  EXPECT_THROW(require_valid(of({})), UsageError);
  for (const Step& step : {Step{.what = fine, .layout = 1}, Step{.what = fine, .after = {0}},
                           one_way(send, 1, 1), one_way(receive, 0, 3)}) {
    EXPECT_THROW(require_valid(of({step})), UsageError);
  }
}

}  // namespace

}  // namespace collbench
