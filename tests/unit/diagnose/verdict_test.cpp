#include "collectives/diagnose/blame/verdict.hpp"

#include <gmock/gmock.h>

#include "support/findings.hpp"
#include "verdicts.hpp"

// Faults of hosts and links, on one switch and with no topology.

namespace collbench::simulation {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

bool is_between(const PairMeasurement& row, int from, int to) {
  return row.from_rank == from && row.to_rank == to;
}

TEST(Verdict, AHealthyClusterHasNoFindingAndABisection) {
  const Report report = verdict_on({});
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_NEAR(report.diagnosis->bisection.value().gbytes_s, 10, 0.2);
}

TEST(Verdict, ASlowHostHidesItsOwnLinksButNoOthers) {
  const Report report =
      verdict_on({.faults = {slow_host(2, 0.8, Direction::sending)}, .tamper = [](auto& row) {
                    if (is_between(row, 6, 4)) scale(row, 0.5);
                  }});
  EXPECT_THAT(named(report), ElementsAre("slow_host node0002", "slow_link node0006 node0004"));
  EXPECT_THAT(messages(report), HasSubstr("node0002 is slow when sending"));
  EXPECT_NEAR(figure(report.findings[0], "shortfall_share"), 0.2, 0.02);
  EXPECT_THAT(drain(report), ElementsAre("node0002"));
  EXPECT_EQ(report.exit_code, 3);
}

TEST(Verdict, ALinkIsAnErrorOnlyIfItStaysSlow) {
  for (const int slow_attempts : {1, 2, 100}) {
    int attempts = 0;
    const Report report = verdict_on({.tamper = [&](auto& row) {
      if (is_between(row, 1, 5) && ++attempts <= slow_attempts) scale(row, 0.6);
    }});
    EXPECT_EQ(named(report).size(), slow_attempts == 100 ? 1U : 0U) << messages(report);
  }
}

TEST(Verdict, AHostThatPassesItsRetestsIsNotDrained) {
  const Report report = verdict_on({.tamper = [](auto& row) {
    if (row.from_rank == 3 && !row.retest) scale(row, 0.7);
  }});
  EXPECT_THAT(named(report), IsEmpty());
  EXPECT_THAT(named(report, Severity::warning), ElementsAre("slow_host node0003"));
}

TEST(Verdict, SixPercentIsAWarningUnlessTheThresholdIsLower) {
  Scenario scenario{.faults = {slow_host(4, 0.94)}};
  EXPECT_THAT(named(verdict_on(scenario)), IsEmpty());
  EXPECT_THAT(named(verdict_on(scenario), Severity::warning), ElementsAre("slow_host node0004"));
  scenario.threshold = 0.05;
  EXPECT_THAT(drain(verdict_on(scenario)), ElementsAre("node0004"));
  EXPECT_THAT(verdict_on({.faults = {slow_host(4, 0.98)}}).findings, IsEmpty());
}

TEST(Verdict, AHostThatIsShortOfCpuIsNotJudged) {
  const Report report = verdict_on({.faults = {slow_host(2, 0.5)}, .tamper = [](auto& row) {
                                      if (row.from_rank == 2 || row.to_rank == 2) {
                                        row.cpu_wait_us = 200'000;
                                      }
                                    }});
  EXPECT_THAT(named(report), IsEmpty());
  EXPECT_THAT(report.findings, Contains(testing::AllOf(
                                   has_reason(Reason::short_of_cpu),
                                   has_evidence("busy_hosts", EvidenceValue::Texts{"node0002"}))));
}

TEST(Verdict, LostPacketsNameTheHostAtFullSpeed) {
  const Report report = verdict_on({.faults = {lossy_host(5, 0.005)}});
  EXPECT_THAT(drain(report), ElementsAre("node0005"));
  EXPECT_THAT(messages(report), HasSubstr("node0005 loses packets when sending"));
}

TEST(Verdict, AFlappingHostIsNamedWithItsBadPeriods) {
  const Report report =
      verdict_on({.faults = {flapping_host(5, 0.1, {.period_s = 4, .bad_s = 1, .start_s = 1})}});
  ASSERT_THAT(named(report), ElementsAre("slow_host node0005"));
  const auto began =
      evidence_as<EvidenceValue::Texts>(report.findings[0].evidence, "bad_periods_began_at");
  ASSERT_GE(began.size(), 3U);
  EXPECT_EQ(began[0], "2026-01-01T00:00:01Z");
  EXPECT_EQ(began[1], "2026-01-01T00:00:05Z");
  EXPECT_EQ(
      evidence_as<EvidenceValue::Texts>(report.findings[0].evidence, "bad_periods_ended_at")[0],
      "2026-01-01T00:00:02Z");
}

TEST(Verdict, HighLatencyIsAWarning) {
  const Report report = verdict_on({.tamper = [](auto& row) {
    if (row.from_rank == 5 || row.to_rank == 5) row.latency_us = 200;
  }});
  EXPECT_THAT(named(report, Severity::warning), ElementsAre("slow_host node0005"));
  EXPECT_EQ(report.exit_code, 0);
}

class AtEachDepth : public testing::TestWithParam<Depth> {};
INSTANTIATE_TEST_SUITE_P(Verdict, AtEachDepth, testing::Values(Depth::full, Depth::quick));

TEST_P(AtEachDepth, OneSlowAdapterIsNotItsHost) {
  const Report report = verdict_on(
      {.shape = with_rails(kOneSwitch, 4), .faults = {slow_adapter(13, 0.7)}, .depth = GetParam()});
  ASSERT_THAT(named(report), ElementsAre("slow_rank node0003 #13"));
  EXPECT_EQ(report.findings[0].subject, (Subject{SubjectType::adapter, "node0003:mlx5_1"}));
  EXPECT_THAT(drain(report), ElementsAre("node0003"));
}

TEST_P(AtEachDepth, LinksBetweenNeighboursAreNotBlamedOnHosts) {
  Shape shape = kOneSwitch;
  shape.hosts = 15;
  const Report report =
      verdict_on({.shape = shape,
                  .faults = {corrupt_pair(2, 3, 1), dead_pair(6, 7), slow_pair(10, 11, 0.5)},
                  .depth = GetParam()});
  EXPECT_THAT(named(report),
              ElementsAre("corrupt_link node0002 node0003", "dead_link node0006 node0007",
                          "slow_link node0010 node0011"));
  EXPECT_THAT(drain(report), IsEmpty());
  EXPECT_EQ(report.exit_code, 6);
}

TEST_P(AtEachDepth, CorruptAndDeadHostsAreOneFindingEach) {
  const Report report =
      verdict_on({.faults = {corrupt_host(4, 1), dead_host(6)}, .depth = GetParam()});
  EXPECT_THAT(named(report), ElementsAre("corrupt_host node0004", "dead_link node0006"));
  EXPECT_THAT(drain(report), ElementsAre("node0004", "node0006"));
  EXPECT_LE(std::ranges::count(report.pairs, PairStatus::dead, &PairMeasurement::status), 12);
}

TEST_P(AtEachDepth, OneWrongProbeFailsTheRunAndDrainsNobody) {
  int rows = 0;
  const Report report = verdict_on({.depth = GetParam(), .tamper = [&](auto& row) {
                                      if (++rows == 5) row.status = PairStatus::wrong;
                                    }});
  EXPECT_EQ(report.exit_code, 6);
  EXPECT_THAT(drain(report), IsEmpty());
}

TEST_P(AtEachDepth, AFaultOnEveryLinkDrainsNobody) {
  const Report report = verdict_on({.faults = {dead_rail(0)}, .depth = GetParam()});
  EXPECT_THAT(named(report), ElementsAre("dead_link fabric"));
  EXPECT_THAT(drain(report), IsEmpty());
}

TEST_P(AtEachDepth, OneSlowHostOfFourIsFoundInEveryPlace) {
  Shape shape = kOneSwitch;
  shape.hosts = 4;
  for (std::size_t slow = 0; slow < 4; ++slow) {
    const Report report =
        verdict_on({.shape = shape, .faults = {slow_host(slow, 0.8)}, .depth = GetParam()});
    EXPECT_THAT(drain(report), ElementsAre("node000" + std::to_string(slow))) << messages(report);
  }
}

TEST_P(AtEachDepth, ThreeHostsAreEnough) {
  Shape shape = kOneSwitch;
  shape.hosts = 3;
  for (const Fault& fault : {slow_host(1, 0.1), dead_host(1), corrupt_host(1, 1)}) {
    const Report report = verdict_on({.shape = shape, .faults = {fault}, .depth = GetParam()});
    EXPECT_THAT(drain(report), ElementsAre("node0001")) << messages(report);
  }
}

TEST(Verdict, HostsThatAreSlowOneWayAreNoNoise) {
  Shape shape = with_rails(kOneSwitch, 2);
  shape.hosts = 4;
  const Report report = verdict_on(
      {.shape = shape,
       .faults = {slow_host(0, 0.45, Direction::sending), slow_host(2, 0.7, Direction::sending)}});
  EXPECT_THAT(drain(report), ElementsAre("node0000", "node0002")) << messages(report);
}

TEST(Verdict, AFastMinorityDrainsNobodyAndHidesNoSlowHost) {
  Scenario scenario{.tamper = [](auto& row) {
    if (*row.from_rank < 3 && *row.to_rank < 3) scale(row, 2);
  }};
  EXPECT_THAT(named(verdict_on(scenario)), IsEmpty());
  EXPECT_THAT(named(verdict_on(scenario), Severity::warning), ElementsAre("tiers fabric"));
  scenario.faults = {slow_host(5, 0.7)};
  EXPECT_THAT(named(verdict_on(scenario)), ElementsAre("slow_host node0005"));
}

TEST(Verdict, AHangALostRankOrWrongDataDrainsTheOneHostThatItNames) {
  Report report = verdict_on({.faults = {slow_host(2, 0.8)}});
  report.ranks = {{.rank = 4, .host = "n4"}};
  report.findings.insert(report.findings.end(),
                         {{.kind = FindingKind::hang, .hosts = {"n1"}},
                          {.kind = FindingKind::lost_rank, .hosts = {"n3"}},
                          {.kind = FindingKind::wrong_data, .ranks = {4}},
                          {.kind = FindingKind::hang, .hosts = {"n5", "n6"}},
                          {.kind = FindingKind::environment, .hosts = {"n7"}}});
  update_drain_list(report);
  EXPECT_THAT(drain(report), UnorderedElementsAre("n1", "node0002", "n3", "n4"));
}

TEST(Verdict, HeavyNoiseWidensTheThresholdAndSaysSo) {
  Shape shape = kOneSwitch;
  shape.hosts = 12;
  std::mt19937 random(1);
  std::lognormal_distribution<double> noise(0, 0.12);
  for (int run = 0; run < 10; ++run) {
    const Report report =
        verdict_on({.shape = shape, .faults = {slow_pair(1, 5, 0.3)}, .tamper = [&](auto& row) {
                      scale(row, noise(random));
                    }});
    ASSERT_THAT(named(report), ElementsAre("slow_link node0001 node0005")) << messages(report);
    ASSERT_THAT(report.findings, Contains(has_reason(Reason::figures_scatter)));
  }
}

TEST(Verdict, TwoHostsCannotPlaceBlame) {
  Shape shape = kOneSwitch;
  shape.hosts = 2;
  const Report report =
      verdict_on({.shape = shape, .faults = {slow_host(1, 0.5, Direction::sending)}});
  EXPECT_THAT(named(report), ElementsAre("slow_link node0001 node0000")) << messages(report);
  EXPECT_THAT(report.findings, Contains(has_reason(Reason::only_two_sites)));
  EXPECT_THAT(drain(report), IsEmpty());
}

}  // namespace
}  // namespace collbench::simulation
