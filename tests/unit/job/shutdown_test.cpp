#include <gmock/gmock.h>

#include "collectives/job/shutdown.hpp"

namespace collbench {

namespace {

using enum Shutdown::Step;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr Seconds kTimeout{10};
constexpr Seconds kTick{0.01};

class ShutdownTest : public testing::Test {
 protected:
  /// The steps that begin within that time.
  std::vector<Shutdown::Step> pass(Seconds time = Seconds(0)) {
    channel.now += time;
    std::vector<Shutdown::Step> steps;
    while (const auto step = shutdown.advance(channel)) steps.push_back(*step);
    return steps;
  }

  void expect_after(Seconds time, const std::vector<Shutdown::Step>& steps) {
    EXPECT_THAT(pass(time - kTick), IsEmpty());
    EXPECT_EQ(pass(2 * kTick), steps);
  }

  void write_report(int exit_code) {
    shutdown.fail();
    EXPECT_THAT(pass(), ElementsAre(writing_report));
    shutdown.complete(writing_report, exit_code);
    EXPECT_THAT(pass(), ElementsAre(printing_report));
  }

  Shutdown shutdown{kTimeout, false};
  ChannelState channel;
};

TEST_F(ShutdownTest, AnOrderlyEndWaitsForTheOtherRanksAndAbortsNothing) {
  channel.all_ranks_left = false;
  shutdown.receive({3, true});
  EXPECT_THAT(pass(), ElementsAre(announcing));
  channel.all_ranks_left = true;
  EXPECT_THAT(pass(), ElementsAre(exiting));
  EXPECT_EQ(shutdown.exit_message().exit_code, 3);
}

TEST_F(ShutdownTest, TheReportIsPrintedBeforeAnyRankIsToldToLeave) {
  write_report(6);
  shutdown.complete(printing_report, 6);
  EXPECT_THAT(pass(), ElementsAre(announcing, stopping_backend));
  shutdown.complete(stopping_backend);
  EXPECT_THAT(pass(), ElementsAre(exiting));
  EXPECT_EQ(shutdown.exit_message().exit_code, 6);
  EXPECT_FALSE(shutdown.exit_message().orderly);
}

TEST_F(ShutdownTest, EveryStepThatHangsEndsAtItsTimeLimit) {
  shutdown = {kTimeout, true};
  channel.all_ranks_left = false;
  shutdown.fail();
  pass();
  expect_after(timings::kWriteReport, {announcing});
  shutdown.complete(writing_report, 0);  // too late to count
  expect_after(timings::kDisconnect, {stopping_backend});
  expect_after(timings::kStopBackend, {flushing_launcher});
  expect_after(timings::kLauncherFlush, {exiting});
  EXPECT_EQ(shutdown.exit_message().exit_code, 4);
}

TEST_F(ShutdownTest, ASignalCutsTheWaitForABlockedReaderShort) {
  write_report(143);
  EXPECT_THAT(pass(timings::kPrintReport / 2), IsEmpty());
  shutdown.note_signal();
  EXPECT_THAT(pass(), ElementsAre(announcing, stopping_backend));
  EXPECT_EQ(shutdown.exit_message().exit_code, 143);
}

TEST_F(ShutdownTest, AnOrderlyEndCannotHideAFailureThatIsBeingWritten) {
  write_report(4);
  shutdown.receive({0, true});
  expect_after(timings::kPrintReport, {announcing, stopping_backend});
  EXPECT_EQ(shutdown.exit_message().exit_code, 4);
}

TEST_F(ShutdownTest, ARankThatWasToldTheEndWritesNothing) {
  shutdown.receive({4});
  shutdown.fail();
  EXPECT_THAT(pass(), ElementsAre(announcing, stopping_backend));
}

TEST_F(ShutdownTest, RankZeroGetsTimeToPrintAnErrorThatAllRanksHave) {
  shutdown.fail_quietly(2);
  EXPECT_THAT(pass(), ElementsAre(waiting_for_leader));
  expect_after(timings::kLeaderReport, {announcing, stopping_backend});
  EXPECT_EQ(shutdown.exit_message().exit_code, 2);
}

TEST_F(ShutdownTest, WhenRankZeroDiesTheStandbyRankGoesFirst) {
  channel = {.leader_heard_at = Seconds(0), .leader_closed_at = Seconds(0), .has_standby = true};
  expect_after(timings::kStandbyReport, {writing_report});
}

TEST_F(ShutdownTest, WithNoStandbyRankAnyRankReportsAtOnce) {
  channel = {.leader_heard_at = Seconds(0), .leader_closed_at = Seconds(0)};
  EXPECT_THAT(pass(), ElementsAre(writing_report));
}

TEST_F(ShutdownTest, ASilentRankZeroGetsTheWholeTimeOut) {
  channel.leader_heard_at = Seconds(0);
  expect_after(kTimeout + timings::kStandbyReport, {writing_report});
}

TEST_F(ShutdownTest, ARankWithAnErrorDoesNotWaitTheWholeTimeOut) {
  channel.leader_heard_at = channel.error_sent_at = Seconds(0);
  expect_after(timings::kStandbyReport, {writing_report});
}

}  // namespace

}  // namespace collbench
