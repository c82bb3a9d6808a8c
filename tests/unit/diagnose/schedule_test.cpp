#include <gmock/gmock.h>

#include "verdicts.hpp"

namespace collbench::simulation {
namespace {

using Pairs = std::set<std::pair<Index, Index>>;

Topology hosts_with_ranks(int hosts, int ranks_each) {
  Topology topology;
  for (int rank = 0; rank < hosts * ranks_each; ++rank) {
    topology.attachments.push_back({"n" + std::to_string(rank / ranks_each), rank});
  }
  return topology;
}

Pairs screened(const Topology& topology, const PlanOptions& options) {
  Scheduler scheduler(topology, options);
  Pairs met;
  while (const auto round = scheduler.next({})) {
    std::set<Index> busy;
    for (const Pairing& pairing : round->pairings) {
      EXPECT_TRUE(busy.insert(pairing.first).second && busy.insert(pairing.second).second);
      if (!pairing.times_latency) met.insert(std::minmax(pairing.first, pairing.second));
    }
  }
  return met;
}

TEST(Schedule, FullDepthMeetsEveryPairInDisjointRounds) {
  for (int hosts = 1; hosts <= 21; ++hosts) {
    EXPECT_EQ(std::ssize(screened(hosts_with_ranks(hosts, 1), {})), hosts * (hosts - 1) / 2);
  }
  EXPECT_EQ(screened(Fabric(kThreeLeaves, 1).true_topology(), {}).size(), 66U);
}

TEST(Schedule, InsideHostsEveryRankMeetsOnlyThoseOfItsHost) {
  const Pairs met = screened(hosts_with_ranks(3, 4), {.inside_hosts = true, .depth = Depth::quick});
  EXPECT_EQ(met.size(), 3U * 6);
  for (const auto& [first, second] : met) EXPECT_EQ(first / 4, second / 4);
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

TEST(Schedule, ADeadRailIsGivenUpAfterOneRound) {
  const Report report = verdict_on({.shape = with_rails(kOneSwitch, 4), .faults = {dead_rail(2)}});
  for (const PairMeasurement& row : report.pairs) EXPECT_TRUE(row.rail != 2 || row.round == 1);
  EXPECT_EQ(report.diagnosis->pairs_tested, 28U);
}

TEST(Schedule, AHealthyClusterNeedsNoRetestAndQuickDepthEndsAtTwelveRounds) {
  const Report healthy =
      verdict_on({.shape = kThreeLeaves, .has_topology = true, .depth = Depth::quick});
  EXPECT_EQ(std::ranges::count(healthy.pairs, true, &PairMeasurement::retest), 0);
  const Report flapping = verdict_on({.shape = kThreeLeaves,
                                      .faults = {flapping_host(1, 0.1)},
                                      .has_topology = true,
                                      .depth = Depth::quick});
  EXPECT_EQ(flapping.diagnosis->rounds, 12);
}

}  // namespace
}  // namespace collbench::simulation
