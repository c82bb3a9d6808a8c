#include "collectives/control/watchdog.hpp"

#include <gmock/gmock.h>

#include <functional>

#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kRanks = 4;
constexpr Timeouts kTimeouts{Seconds(10), Seconds(30)};

/// A rank's heartbeat at a tick, if it sends one.
using Behaviour = std::function<std::optional<Position>(int rank, std::uint64_t tick)>;

struct WatchResult {
  EarlyEnd early_end;
  Seconds at{0};
  std::vector<std::string> notices;
};

WatchResult watch(Watchdog& watchdog, const Behaviour& behaviour) {
  WatchResult result;
  for (std::uint64_t tick = 1; tick < 1000; ++tick) {
    result.at = Seconds(double(tick) / 10);
    for (int rank = 0; rank < kRanks; ++rank) {
      if (const auto position = behaviour(rank, tick)) watchdog.heard(rank, *position, result.at);
    }
    const Watchdog::Actions step = watchdog.check(result.at);
    if (step.notice) result.notices.push_back(*step.notice);
    if (!step.early_end) continue;
    result.early_end = *step.early_end;
    break;
  }
  return result;
}

Watchdog started(int observer = 0) {
  Watchdog watchdog(kRanks, observer, kTimeouts);
  for (int rank = 0; rank < kRanks; ++rank) {
    watchdog.joined(rank, "node" + std::to_string(rank / 2), {});
  }
  watchdog.start({});
  return watchdog;
}

WatchResult watch(const Behaviour& behaviour, int observer = 0) {
  Watchdog watchdog = started(observer);
  return watch(watchdog, behaviour);
}

Position in_call(std::uint64_t call, int group = 0) {
  return {Phase::calling, "the-case", {{std::to_string(group), call, call}}};
}

TEST(Watchdog, ALongHealthyCaseIsNotReported) {
  const WatchResult result = watch([](int, std::uint64_t tick) { return in_call(tick / 40); });
  EXPECT_THAT(result.early_end.findings, IsEmpty());
  EXPECT_THAT(result.notices, IsEmpty());
}

TEST(Watchdog, RanksInTheSameCallHaveNoSuspect) {
  const WatchResult result = watch([](int, std::uint64_t) { return in_call(7); });
  ASSERT_EQ(result.early_end.findings.size(), 1);
  EXPECT_THAT(result.early_end.findings[0].ranks, IsEmpty());
  EXPECT_THAT(result.early_end.findings[0],
              testing::AllOf(has_reason(Reason::same_call), has_evidence("step", "the-case")));
  EXPECT_LT(result.at, kTimeouts.progress + Seconds(1));
  EXPECT_THAT(result.notices.at(0), HasSubstr("waiting for all ranks"));
}

TEST(Watchdog, ARankIsBehindOnlyItsOwnGroup) {
  const WatchResult result = watch([](int rank, std::uint64_t) {
    return rank < 2 ? in_call(2) : in_call(rank == 3 ? 8 : 9, 1);
  });
  EXPECT_THAT(result.early_end.findings.at(0).ranks, ElementsAre(3));
  EXPECT_THAT(result.early_end.findings.at(0).hosts, ElementsAre("node1"));
}

TEST(Watchdog, DeadAndSilentRanksAreNamedButNotThoseThatWaitForThem) {
  Watchdog watchdog = started();
  watchdog.lost(1);
  watchdog.failed(0, {Reason::call_failed, "connection closed"});
  const WatchResult result = watch(watchdog, [](int rank, std::uint64_t) {
    return rank % 2 == 0 ? std::optional(in_call(std::uint64_t(rank))) : std::nullopt;
  });
  ASSERT_EQ(result.early_end.findings.size(), 2);
  EXPECT_THAT(result.early_end.findings[0], has_reason(Reason::rank_died));
  EXPECT_THAT(result.early_end.findings[0].ranks, ElementsAre(1));
  EXPECT_THAT(result.early_end.findings[1], has_reason(Reason::rank_silent));
  EXPECT_THAT(result.early_end.findings[1].ranks, ElementsAre(3));
  EXPECT_LT(result.at, Seconds(2));
}

TEST(Watchdog, TheStandbyRankReportsOnlyWhenRankZeroIsLost) {
  const auto without = [](int silent) {
    return [=](int rank, std::uint64_t) {
      return rank == silent ? std::nullopt : std::optional(in_call(1));
    };
  };
  EXPECT_THAT(watch(without(3), 2).early_end.findings, IsEmpty());
  const WatchResult result = watch(without(0), 2);
  EXPECT_THAT(result.early_end.findings.at(0).ranks, ElementsAre(0));
  EXPECT_LT(result.at, kTimeouts.progress + Seconds(3));
}

}  // namespace
}  // namespace collbench
