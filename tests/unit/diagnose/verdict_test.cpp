#include <gmock/gmock.h>

#include "support/findings.hpp"
#include "verdicts.hpp"

namespace collbench::simulation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void scale(PairMeasurement& pair, double share) {
  pair.bandwidth_gbytes_s = share * pair.bandwidth_gbytes_s.value_or(0);
}

void kill(PairMeasurement& pair) {
  pair.status = PairStatus::dead;
  pair.bandwidth_gbytes_s = pair.latency_us = std::nullopt;
}

TEST(Schedule, FullDepthMeetsEveryPairOnceInDisjointRounds) {
  for (std::size_t hosts = 1; hosts <= 21; ++hosts) {
    Scheduler scheduler(sites_in({.hosts = hosts}), Depth::full, 0.1);
    std::set<std::pair<SiteIndex, SiteIndex>> met;
    while (const auto round = scheduler.next({})) {
      std::set<SiteIndex> busy;
      for (const Pairing& pairing : round->pairings) {
        EXPECT_TRUE(busy.insert(pairing.first).second && busy.insert(pairing.second).second);
        EXPECT_LT(pairing.first, pairing.second);
        EXPECT_TRUE(met.emplace(pairing.first, pairing.second).second);
      }
      EXPECT_LE(round->number, hosts);
    }
    EXPECT_EQ(met.size(), hosts * (hosts - 1) / 2);
  }
}

TEST(Schedule, UnequalHostsGiveEveryRankATurnUnderTheSameLoad) {
  std::set<std::size_t> turns;
  for (const auto& wave : rail_waves(3, 8, 3)) {
    std::set<std::size_t> firsts, seconds;
    for (const RailPairing& rail : wave) {
      firsts.insert(rail.first);
      seconds.insert(rail.second);
    }
    EXPECT_EQ(firsts.size() + seconds.size(), 6U);
    turns.merge(seconds);
  }
  EXPECT_EQ(turns.size(), 8U);
}

TEST(Simulation, FindsSlowHostsAndSparesHealthyOnes) {
  std::mt19937 random(1);
  for (const Depth depth : {Depth::quick, Depth::full}) {
    Score score;
    for (const std::size_t hosts : {3U, 4U, 5U, 8U, 19U, 64U}) {
      add_runs(score, {.hosts = hosts}, depth, 40, random);
      if (hosts >= 8) add_runs(score, {.hosts = hosts, .rack_size = 4}, depth, 40, random);
    }
    if (depth == Depth::quick) {
      add_runs(score, {.hosts = 4096, .rack_size = 16}, depth, 4, random);
      EXPECT_LE(score.most_rounds, 6);
    }
    EXPECT_GE(100 * score.found, 99 * score.slow_hosts);
    EXPECT_LT(100 * (score.runs_accusing_a_healthy_host + score.runs_accusing_a_link), score.runs);
  }
}

TEST(Verdict, ASlowHostHidesItsOwnLinksButNoOthers) {
  const Report report = verdict_on({.slow_hosts = {2}, .only_sending_is_slow = true},
                                   [](auto from, auto to, auto& pair) {
                                     if (from == 6 && to == 4) scale(pair, 0.5);
                                   });
  EXPECT_THAT(named(report), ElementsAre("slow_host n2", "slow_link n6 n4"));
  EXPECT_THAT(messages(report), HasSubstr("n2 is slow when sending with 7 of 7 partners"));
  EXPECT_THAT(drain(report), ElementsAre("n2"));
  EXPECT_EQ(report.exit_code, 3);
}

TEST(Verdict, ALinkIsAnErrorOnlyAfterTwoRetestsTheLastOfThemAlone) {
  for (const int slow_attempts : {1, 2, 3}) {
    int attempts = 0;
    const Report report = verdict_on({}, [&](auto from, auto to, auto& pair) {
      if (from == 1 && to == 5 && ++attempts <= slow_attempts) scale(pair, 0.5);
      if (from == 2 && to == 3) scale(pair, 0.5);
    });
    EXPECT_EQ(named(report).size(), slow_attempts == 3 ? 2U : 1U);
    EXPECT_EQ(std::ranges::count(report.pairs, report.pairs.back().round, &PairMeasurement::round),
              2);
  }
}

TEST(Verdict, AHostThatPassesItsRetestsIsOnlyAWarning) {
  const Report report = verdict_on({}, [](auto from, auto, auto& pair) {
    if (from == 3 && !pair.retest) scale(pair, 0.5);
  });
  EXPECT_THAT(named(report), IsEmpty());
  EXPECT_THAT(named(report, Severity::warning), ElementsAre("noisy n3"));
}

class AtEachDepth : public testing::TestWithParam<Depth> {};
INSTANTIATE_TEST_SUITE_P(Verdict, AtEachDepth, testing::Values(Depth::full, Depth::quick));

TEST_P(AtEachDepth, OneSlowRankIsNotItsHost) {
  const auto fault = [](auto, auto, auto& pair) {
    if (pair.from_rank == 13 || pair.to_rank == 13) scale(pair, 0.7);
  };
  const Report report = verdict_on({.rails = 4}, fault, GetParam());
  EXPECT_THAT(named(report), ElementsAre("slow_rank n3 #13"));
  EXPECT_THAT(drain(report), ElementsAre("n3"));
}

TEST(Verdict, ARailThatLosesItsShareOfAnAdapterIsClearedAlone) {
  const Report report = verdict_on({.rails = 2}, [](auto from, auto to, auto& pair) {
    if (from == 1 && to == 2 && pair.rail == 1 && !pair.retest) scale(pair, 0.7);
  });
  EXPECT_EQ(report.exit_code, 0);
  for (const PairMeasurement& pair : report.pairs) EXPECT_TRUE(!pair.retest || pair.rail == 1);
}

TEST_P(AtEachDepth, LinksBetweenNeighboursAreToldFromHosts) {
  const auto fault = [](auto from, auto to, auto& pair) {
    if (from == 3 && to == 2) pair.status = PairStatus::wrong;
    if (from + to == 13 && from * to == 42) kill(pair);
    if (from == 10 && to == 11) scale(pair, 0.5);
  };
  const Report report = verdict_on({.hosts = 15}, fault, GetParam());
  EXPECT_THAT(named(report),
              ElementsAre("corrupt_link n3 n2", "dead_link n6 n7", "slow_link n10 n11"));
  EXPECT_THAT(drain(report), IsEmpty());
  EXPECT_EQ(report.exit_code, 6);
}

TEST_P(AtEachDepth, CorruptAndDeadHostsAreOneFindingEach) {
  const auto fault = [](auto from, auto to, auto& pair) {
    if (from == 4) pair.status = PairStatus::wrong;
    if (from == 9 || to == 9) kill(pair);
  };
  const Report report = verdict_on({.hosts = 15}, fault, GetParam());
  EXPECT_THAT(named(report), ElementsAre("corrupt_host n4", "dead_link n9"));
  EXPECT_THAT(drain(report), ElementsAre("n4", "n9"));
  EXPECT_LE(std::ranges::count(report.pairs, PairStatus::dead, &PairMeasurement::status), 12);
}

TEST_P(AtEachDepth, AFaultOnEveryLinkDrainsNobody) {
  const Report report = verdict_on(
      {}, [](auto, auto, auto& pair) { kill(pair); }, GetParam());
  EXPECT_THAT(named(report), ElementsAre("dead_link"));
  EXPECT_THAT(drain(report), IsEmpty());
}

TEST_P(AtEachDepth, SlowerPairsBetweenRacksAreTiers) {
  const Report report = verdict_on({.hosts = 32, .rack_size = 8}, {}, GetParam());
  EXPECT_EQ(report.exit_code, 0);
  EXPECT_THAT(named(report, Severity::warning), IsEmpty());
  EXPECT_THAT(messages(report), HasSubstr("n[0-7], n[8-15], n[16-23] and n[24-31]"));
  EXPECT_EQ(messages(report).find("pairs were not tested") != std::string::npos,
            GetParam() == Depth::quick);
}

TEST(Verdict, TiersNeedNoOrderAtFullDepthAndHideNoLink) {
  const Report report = verdict_on({.hosts = 15}, [](auto from, auto to, auto& pair) {
    if (from % 3 != to % 3) scale(pair, 0.5);
    if (from == 0 && (to == 3 || to == 4)) scale(pair, 0.5);
  });
  EXPECT_THAT(named(report), ElementsAre("slow_link n0 n3", "slow_link n0 n4"));
  EXPECT_THAT(messages(report), HasSubstr("n[0,3,6,9,12]"));
}

TEST(Verdict, WhatMayBeByDesignIsAWarning) {
  const Report loner = verdict_on({.hosts = 9, .rack_size = 4}, {});
  EXPECT_THAT(named(loner, Severity::warning), ElementsAre("tiers n8"));
  const Report rail = verdict_on({.rails = 4}, [](auto, auto, auto& pair) {
    if (pair.rail == 2) scale(pair, 0.5);
  });
  EXPECT_EQ(subject_of(rail.findings.at(0)), (Subject{SubjectType::rail, "2"}));
  EXPECT_NEAR(figure(rail.findings.at(0), "shortfall_share"), 0.5, 0.01);
  const Report laggard = verdict_on({}, [](auto from, auto to, auto& pair) {
    if (from == 5 || to == 5) pair.latency_us = 100;
  });
  EXPECT_THAT(named(laggard, Severity::warning), ElementsAre("slow_host n5"));
  EXPECT_EQ(loner.exit_code + rail.exit_code + laggard.exit_code, 0);
}

TEST_P(AtEachDepth, AFastMinorityDrainsNobody) {
  for (const std::size_t hosts : {4U, 8U}) {
    const auto fault = [](auto from, auto to, auto& pair) {
      if (from + to == 1) scale(pair, 2);
    };
    const Report report = verdict_on({.hosts = hosts}, fault, GetParam());
    EXPECT_THAT(named(report), IsEmpty());
    EXPECT_THAT(named(report, Severity::warning), ElementsAre("tiers"));
    EXPECT_THAT(messages(report), HasSubstr("n[0-1] reach each other"));
  }
}

TEST_P(AtEachDepth, OneSlowHostOfFourLeavesNoFastMinority) {
  for (std::size_t slow = 0; slow < 4; ++slow) {
    EXPECT_THAT(drain(verdict_on({.hosts = 4, .slow_hosts = {slow}}, {}, GetParam())),
                ElementsAre(Cluster::name(slow)));
  }
}

TEST(Verdict, AFastMinorityHidesNoSlowHost) {
  const Report report = verdict_on({.slow_hosts = {5}}, [](auto from, auto to, auto& pair) {
    if (from + to == 1) scale(pair, 2);
  });
  EXPECT_THAT(named(report), ElementsAre("slow_host n5"));
}

TEST(Verdict, ABreakdownDrainsTheOneHostThatItNames) {
  Report report = verdict_on({.slow_hosts = {2}}, {});
  EXPECT_THAT(drain(report), ElementsAre("n2"));
  report.ranks = {{.rank = 4, .host = "n4"}};
  report.findings.insert(report.findings.end(),
                         {{.kind = FindingKind::hang, .hosts = {"n1"}},
                          {.kind = FindingKind::lost_rank, .hosts = {"n3"}},
                          {.kind = FindingKind::wrong_data, .ranks = {4}},
                          {.kind = FindingKind::hang, .hosts = {"n5", "n6"}},
                          {.kind = FindingKind::environment, .hosts = {"n7"}}});
  update_drain_list(report);
  EXPECT_THAT(drain(report), ElementsAre("n1", "n2", "n3", "n4"));
}

TEST(Verdict, HeavyNoiseWidensTheThresholdAndSaysSo) {
  std::mt19937 random(1);
  const Cluster cluster{.hosts = 12, .noise = 0.15, .fault = [](auto from, auto to, auto& pair) {
                          if (from == 1 && to == 5) scale(pair, 0.3);
                        }};
  for (int run = 0; run < 20; ++run) {
    const Report report = diagnose(cluster, Depth::full, random);
    ASSERT_THAT(named(report), ElementsAre("slow_link n1 n5")) << messages(report);
    ASSERT_THAT(messages(report), HasSubstr("scatter so much"));
  }
}

TEST(Verdict, TwoHostsCannotPlaceBlame) {
  const Report report =
      verdict_on({.hosts = 2, .slow_hosts = {1}, .only_sending_is_slow = true}, {});
  EXPECT_THAT(named(report), ElementsAre("slow_link n1 n0"));
  EXPECT_THAT(messages(report), HasSubstr("blame cannot be placed"));
  EXPECT_THAT(drain(report), IsEmpty());
}

}  // namespace
}  // namespace collbench::simulation
