#include <gmock/gmock.h>

#include "collectives/analysis/hangs/waits.hpp"

namespace collbench {

namespace {

using testing::ElementsAre;
using testing::IsEmpty;

CallCounts inside(const char* communicator, std::uint64_t call) {
  return {communicator, call, call, call - 1};
}
CallCounts after(const char* communicator, std::uint64_t call) {
  return {communicator, call, call, call};
}
CallCounts queued(const char* communicator, std::uint64_t call) {
  return {communicator, call, call - 1, call - 1};
}

TEST(Waits, ARankThatNeverMadeTheCallIsTheCulprit) {
  const Waits waits =
      find_waits({{0, {inside("a", 5)}}, {1, {after("a", 4)}}, {2, {inside("a", 5)}}});
  EXPECT_THAT(waits.culprits, ElementsAre(1));
  EXPECT_THAT(waits.blocked, ElementsAre(0, 2));
  EXPECT_THAT(waits.communicators, ElementsAre("a"));
  EXPECT_FALSE(waits.is_cycle);
}

TEST(Waits, ARankWhoseQueueNeverReachedTheCallIsTheCulprit) {
  EXPECT_THAT(find_waits({{0, {inside("a", 5)}}, {1, {queued("a", 5)}}}).culprits, ElementsAre(1));
}

TEST(Waits, ARankInsideACallThatItsPeersHaveFinishedIsTheCulprit) {
  EXPECT_THAT(find_waits({{0, {after("a", 5)}}, {1, {inside("a", 5)}}}).culprits, ElementsAre(1));
}

TEST(Waits, ARankWhoseHostIsStuckInACallThatReturnedOnItsPeersIsTheCulprit) {
  CallCounts peer = inside("a", 5);
  CallCounts stuck = peer;
  peer.returned = 5;
  stuck.returned = 4;
  const Waits waits = find_waits({{0, {peer, after("b", 0)}}, {1, {stuck}}, {2, {inside("b", 1)}}});
  EXPECT_THAT(waits.culprits, ElementsAre(1));
  EXPECT_THAT(waits.blocked, ElementsAre(0, 2));
}

TEST(Waits, AChainAcrossGroupsLeadsToItsStartAlone) {
  const Waits waits = find_waits({{0, {after("a", 4)}},
                                  {1, {inside("a", 5), after("b", 7)}},
                                  {2, {inside("b", 8), after("c", 1)}},
                                  {3, {inside("c", 2)}}});
  EXPECT_THAT(waits.culprits, ElementsAre(0));
  EXPECT_THAT(waits.blocked, ElementsAre(1, 2, 3));
}

TEST(Waits, RanksInsideTheSameCallAreNoCulpritsThoughOthersWaitForThem) {
  const Waits waits = find_waits({{0, {inside("a", 5)}},
                                  {1, {inside("a", 5), after("b", 7)}},
                                  {2, {inside("b", 8), after("c", 1)}},
                                  {3, {inside("c", 2)}}});
  EXPECT_THAT(waits.culprits, IsEmpty());
  EXPECT_THAT(waits.blocked, ElementsAre(2, 3));
}

TEST(Waits, ACycleNamesItsRanksAndNotThoseThatWaitForThem) {
  const Waits waits = find_waits({{0, {inside("a", 1), after("b", 0)}},
                                  {1, {after("a", 0), inside("b", 1), after("c", 0)}},
                                  {2, {inside("c", 1), after("d", 0)}},
                                  {3, {inside("d", 1)}}});
  EXPECT_TRUE(waits.is_cycle);
  EXPECT_THAT(waits.culprits, ElementsAre(0, 1));
}

TEST(Waits, GroupsAtDifferentCallsDoNotWaitForEachOther) {
  const Waits waits = find_waits(
      {{0, {inside("a", 2)}}, {1, {inside("a", 2)}}, {2, {inside("b", 9)}}, {3, {inside("b", 9)}}});
  EXPECT_THAT(waits.culprits, IsEmpty());
  EXPECT_THAT(waits.blocked, IsEmpty());
}

}  // namespace

}  // namespace collbench
