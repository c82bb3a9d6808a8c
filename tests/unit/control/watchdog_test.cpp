#include "collectives/control/watchdog.hpp"
#include "support/findings.hpp"

#include <gmock/gmock.h>

#include <functional>

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kRanks = 4;
constexpr Timeouts kTimeouts{Seconds(10), Seconds(30)};

/// A rank's heartbeat at a tick, if it sends one.
using Behaviour = std::function<std::optional<Position>(int rank, std::uint64_t tick)>;

struct Story {
  EarlyEnd early_end;
  Seconds at{0};
  std::vector<std::string> notices;
};

Story watch(Watchdog& watchdog, const Behaviour& behaviour) {
  Story story;
  for (std::uint64_t tick = 1; tick < 1000; ++tick) {
    story.at = Seconds(double(tick) / 10);
    for (int rank = 0; rank < kRanks; ++rank) {
      if (const auto position = behaviour(rank, tick)) watchdog.heard(rank, *position, story.at);
    }
    const Watchdog::Actions step = watchdog.check(story.at);
    if (step.notice) story.notices.push_back(*step.notice);
    if (!step.early_end) continue;
    story.early_end = *step.early_end;
    break;
  }
  return story;
}

Watchdog started(int observer = 0) {
  Watchdog watchdog(kRanks, observer, kTimeouts);
  for (int rank = 0; rank < kRanks; ++rank) {
    watchdog.joined(rank, "node" + std::to_string(rank / 2), {});
  }
  watchdog.start({});
  return watchdog;
}

Story watch(const Behaviour& behaviour, int observer = 0) {
  Watchdog watchdog = started(observer);
  return watch(watchdog, behaviour);
}

Position in_call(std::uint64_t call, int group = 0) {
  return {Phase::calling, "the-case", {{std::to_string(group), call, call}}};
}

TEST(Watchdog, ALongHealthyCaseNeverTrips) {
  const Story story = watch([](int, std::uint64_t tick) { return in_call(tick / 40); });
  EXPECT_THAT(story.early_end.findings, IsEmpty());
  EXPECT_THAT(story.notices, IsEmpty());
}

TEST(Watchdog, RanksInTheSameCallHaveNoSuspect) {
  const Story story = watch([](int, std::uint64_t) { return in_call(7); });
  ASSERT_EQ(story.early_end.findings.size(), 1);
  EXPECT_THAT(story.early_end.findings[0].ranks, IsEmpty());
  EXPECT_THAT(story.early_end.findings[0],
              testing::AllOf(has_reason(Reason::same_call), has_evidence("step", "the-case")));
  EXPECT_LT(story.at, kTimeouts.progress + Seconds(1));
  EXPECT_THAT(story.notices.at(0), HasSubstr("waiting for all ranks"));
}

TEST(Watchdog, ARankIsBehindOnlyItsOwnGroup) {
  const Story story = watch([](int rank, std::uint64_t) {
    return rank < 2 ? in_call(2) : in_call(rank == 3 ? 8 : 9, 1);
  });
  EXPECT_THAT(story.early_end.findings.at(0).ranks, ElementsAre(3));
  EXPECT_THAT(story.early_end.findings.at(0).hosts, ElementsAre("node1"));
}

TEST(Watchdog, TheDeadAndTheSilentAreAllNamedButNotTheirVictims) {
  Watchdog watchdog = started();
  watchdog.lost(1);
  watchdog.failed(0, {Reason::call_failed, "connection closed"});
  const Story story = watch(watchdog, [](int rank, std::uint64_t) {
    return rank % 2 == 0 ? std::optional(in_call(std::uint64_t(rank))) : std::nullopt;
  });
  ASSERT_EQ(story.early_end.findings.size(), 2);
  EXPECT_THAT(story.early_end.findings[0], has_reason(Reason::rank_died));
  EXPECT_THAT(story.early_end.findings[0].ranks, ElementsAre(1));
  EXPECT_THAT(story.early_end.findings[1], has_reason(Reason::rank_silent));
  EXPECT_THAT(story.early_end.findings[1].ranks, ElementsAre(3));
  EXPECT_LT(story.at, Seconds(2));
}

TEST(Watchdog, TheStandbyRankReportsOnlyWhenRankZeroIsLost) {
  const auto without = [](int silent) {
    return [=](int rank, std::uint64_t) {
      return rank == silent ? std::nullopt : std::optional(in_call(1));
    };
  };
  EXPECT_THAT(watch(without(3), 2).early_end.findings, IsEmpty());
  const Story story = watch(without(0), 2);
  EXPECT_THAT(story.early_end.findings.at(0).ranks, ElementsAre(0));
  EXPECT_LT(story.at, kTimeouts.progress + Seconds(3));
}

}  // namespace
}  // namespace collbench
