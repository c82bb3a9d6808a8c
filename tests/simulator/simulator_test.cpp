#include "tests/simulator/simulator.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "collectives/core/statistics.hpp"
#include "tests/simulator/fair_share.hpp"
#include "tests/simulator/random_faults.hpp"
#include "tests/simulator/score.hpp"

namespace collbench::simulation {
namespace {

using testing::Each;
using testing::ElementsAre;
using Percents = std::vector<int>;

constexpr int kDead = 0;
constexpr int kWrong = -1;

/// Hosts 0 to 3 are in the first rack, 4 to 7 in the second, and so on.
Fabric racks(std::size_t rails = 1, std::size_t uplinks = 4, int layers = 2) {
  return {Shape{.hosts = 16,
                .rails = rails,
                .hosts_per_leaf = 4,
                .uplinks_per_leaf = uplinks,
                .layers = layers,
                .racks_per_pod = 2,
                .partial_racks = 0,
                .shuffled = false},
          1};
}

Simulator exact(const Fabric& fabric, const std::vector<Fault>& faults = {},
                Routing routing = Routing::per_connection) {
  Simulator simulator(fabric, {.routing = routing, .noise = kNoNoise, .adapter_gbytes_s = 100});
  for (const Fault& fault : faults) simulator.add(fault);
  return simulator;
}

Percents speeds(Simulator& simulator, const std::vector<HostPair>& pairs) {
  Percents found;
  for (const PairMeasurement& row : simulator.run(pairs)) {
    const auto speed = static_cast<int>(std::lround(row.bandwidth_gbytes_s.value_or(kDead)));
    found.push_back(row.status == PairStatus::wrong ? kWrong : speed);
  }
  return found;
}

Percents speeds(const Fabric& fabric, const Fault& fault, const std::vector<HostPair>& pairs,
                Routing routing = Routing::per_connection) {
  Simulator simulator = exact(fabric, {fault}, routing);
  return speeds(simulator, pairs);
}

std::set<int> speeds_in_many_rounds(Simulator simulator, const std::vector<HostPair>& pairs) {
  std::set<int> found;
  for (int round = 0; round < 100; ++round) found.insert(speeds(simulator, pairs).front());
  return found;
}

std::vector<HostPair> rack_to_rack() { return {{0, 4}, {1, 5}, {2, 6}, {3, 7}}; }

TEST(FairRates, GiveWhatOneFlowCannotUseToTheOthers) {
  EXPECT_THAT(fair_rates({9, 1, 20}, {{0, 1}, {0}, {0, 2}, {2}, {}}), ElementsAre(1, 4, 4, 16, 0));
}

TEST(Fabrics, HaveALeafForEachRailOfARackAndSlurmShowsOne) {
  const Fabric fabric = racks(2);
  EXPECT_THAT(fabric.ranks_on(fabric.leaf_of(9)), ElementsAre(9, 11, 13, 15));
  EXPECT_EQ(fabric.true_topology().attachments[9].leaf, "leaf1-1");
  EXPECT_EQ(fabric.slurm_topology().attachments.at(4).leaf, "leaf1-0");
  EXPECT_EQ(fabric.attachments()[9].rank, 9);
  EXPECT_FALSE(fabric.attachments()[9].leaf);
}

TEST(Fabrics, TakeTheUsualHostsOfARealOne) {
  const auto port = [](const char* host, const char* adapter, const char* leaf) {
    return Attachment{.host = host, .adapter = adapter, .leaf = leaf};
  };
  const Fabric fabric(
      Topology{.switches = {{"a", {"top"}, 3}, {"b", {"top"}}, {"top"}},
               .attachments = {port("n1", "mlx5_10", "a"), port("n1", "mlx5_2", "b"),
                               port("login", "mlx5_0", "a"), port("n2", "mlx5_2", "a"),
                               port("n2", "mlx5_10", "a")}});
  EXPECT_THAT(fabric.hosts(), ElementsAre("n1", "n2"));
  EXPECT_THAT(fabric.ranks_on(1), ElementsAre(0));
  EXPECT_EQ(fabric.cables().size(), 4);
}

TEST(Rounds, GiveBothDirectionsOfTheChosenRailsInHalfASecond) {
  const Fabric fabric = racks(3);
  Simulator simulator = exact(fabric);
  const auto rows = simulator.run(std::vector<HostPair>{{1, 5, {2}}});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].from, "node0001");
  EXPECT_EQ(rows[1].from_rank, 17);
  EXPECT_EQ(rows[1].rail, 2);
  EXPECT_THAT(rows[1].samples_us, Each(testing::DoubleNear(40'000, 1)));
  EXPECT_NEAR(simulator.now_s(), 0.5, 1e-6);
}

TEST(Rounds, ShareAnUplink) {
  for (const int layers : {2, 3}) {
    const Fabric fabric = racks(1, 1, layers);
    Simulator simulator = exact(fabric);
    EXPECT_THAT(speeds(simulator, rack_to_rack()), Each(25));
    EXPECT_THAT(speeds(simulator, {{0, 15}, {1, 2}}), Each(100));
  }
}

TEST(Routes, CollideRandomlyRepeatablyOrNever) {
  const Fabric fabric = racks();
  const auto seen = [&](Routing routing) {
    return speeds_in_many_rounds(exact(fabric, {}, routing), rack_to_rack());
  };
  EXPECT_THAT(seen(Routing::per_connection), testing::IsSupersetOf({33, 50, 100}));
  EXPECT_EQ(seen(Routing::per_pair).size(), 1);
  EXPECT_THAT(seen(Routing::adaptive), ElementsAre(100));
}

TEST(Noise, IsSmallButHasALongTail) {
  const Fabric fabric = racks();
  Simulator simulator(fabric);
  std::vector<double> samples_us;
  double longest_wait_us = 0;
  for (int round = 0; round < 2000; ++round) {
    for (const auto& row : simulator.run(std::vector<HostPair>{{0, 1}})) {
      samples_us.insert(samples_us.end(), row.samples_us.begin(), row.samples_us.end());
      longest_wait_us = std::max(longest_wait_us, row.cpu_wait_us.value());
    }
  }
  EXPECT_NEAR(quantile(samples_us, 0.9), 40'000, 1600);
  EXPECT_GT(std::ranges::max(samples_us), 120'000);
  EXPECT_GT(longest_wait_us, 20'000);
}

TEST(Faults, OfHostsAdaptersRailsAndPairsAffectOnlyTheirProbes) {
  const Fabric fabric = racks(2);
  const std::vector<std::pair<Fault, Percents>> cases{
      {slow_host(0, 0.5, Direction::sending), {50, 100, 50, 100, 100, 100}},
      {dead_host(1), {kDead, kDead, kDead, kDead, 100, 100}},
      {corrupt_host(2, 1), {100, 100, 100, 100, kWrong, kWrong}},
      {slow_adapter(1, 0.3, Direction::receiving), {100, 100, 100, 30, 100, 100}},
      {dead_adapter(2), {kDead, kDead, 100, 100, 100, 100}},
      {corrupt_adapter(3, 1), {100, 100, kWrong, kWrong, 100, 100}},
      {slow_rail(0, 0.04), {4, 4, 100, 100, 4, 4}},
      {dead_rail(1), {100, 100, kDead, kDead, 100, 100}},
      {slow_pair(3, 2, 0.4), {100, 100, 100, 100, 40, 40}},
      {dead_pair(2, 3), {100, 100, 100, 100, kDead, kDead}},
      {corrupt_pair(2, 3, 1), {100, 100, 100, 100, kWrong, kWrong}},
      {dead_pair(1, 2), {100, 100, 100, 100, 100, 100}}};
  for (const auto& [fault, expected] : cases) {
    EXPECT_EQ(speeds(fabric, fault, {{0, 1}, {2, 3, {0}}}), expected) << describe(fault, fabric);
  }
}

TEST(Faults, OfLeavesAffectTheProbesThatCrossThem) {
  const Fabric fabric = racks();
  const std::size_t leaf = fabric.leaf_of(0);
  const std::vector<std::pair<Fault, Percents>> cases{
      {slow_uplinks(leaf, 0.3), {100, 100, 30, 30, 100, 100}},
      {lost_uplinks(leaf, 0.75), {100, 100, 100, 100, 100, 100}},
      {cut_leaf(leaf), {100, 100, kDead, kDead, 100, 100}},
      {dead_leaf(leaf), {kDead, kDead, kDead, kDead, 100, 100}},
      {corrupt_leaf(leaf, 1), {kWrong, kWrong, kWrong, kWrong, 100, 100}}};
  for (const auto& [fault, expected] : cases) {
    EXPECT_EQ(speeds(fabric, fault, {{0, 1}, {2, 4}, {8, 12}}), expected)
        << describe(fault, fabric);
  }
  EXPECT_THAT(speeds(fabric, lost_uplinks(leaf, 0.75), rack_to_rack()), Each(25));
  EXPECT_THAT(speeds(fabric, lost_uplinks(leaf, 0.5), rack_to_rack(), Routing::adaptive), Each(50));
}

TEST(Faults, BehindHashedRoutesAffectSomeProbes) {
  const Fabric fabric = racks();
  const Fault spine = corrupt_spine(fabric.cables()[0].upper, 1);
  EXPECT_THAT(speeds_in_many_rounds(exact(fabric, {spine}), {{0, 4}}), ElementsAre(kWrong, 100));
  EXPECT_THAT(speeds_in_many_rounds(exact(fabric, {spine}), {{0, 1}}), ElementsAre(100));
  EXPECT_THAT(speeds(fabric, spine, rack_to_rack(), Routing::adaptive), Each(kWrong));
  const Fault cables = slow_uplinks(fabric.leaf_of(0), 0.3, 0.5);
  EXPECT_THAT(speeds_in_many_rounds(exact(fabric, {cables}), {{0, 4}}), ElementsAre(30, 100));
}

TEST(Faults, ThatAreUnsteadyShowInSamplesAndCounters) {
  const Fabric fabric = racks();
  const auto flapping = speeds_in_many_rounds(exact(fabric, {flapping_host(0, 0.25)}), {{0, 1}});
  EXPECT_THAT(flapping, testing::IsSupersetOf({25, 100}));
  const auto rows = exact(fabric, {lossy_host(0, 0.02)}).run(std::vector<HostPair>{{0, 1}});
  EXPECT_GT(rows[0].retransmissions, 1000);
  EXPECT_GT(rows[0].bandwidth_gbytes_s, 95);
  EXPECT_EQ(rows[1].retransmissions, 0);
}

TEST(RandomFaults, DoNotHideEachOther) {
  const Fabric fabric = racks(2);
  const std::size_t leaf = fabric.leaf_of(0);
  const auto observable = [&](const std::vector<Fault>& faults) {
    return are_observable(faults, fabric, Routing::per_connection);
  };
  EXPECT_TRUE(observable({dead_rail(0), slow_host(0, 0.5)}));
  EXPECT_FALSE(observable({dead_rail(0), slow_adapter(0, 0.5)}));
  EXPECT_FALSE(observable({dead_rail(0), slow_rail(1, 0.5)}));
  EXPECT_TRUE(observable({cut_leaf(leaf), slow_adapter(0, 0.5)}));
  EXPECT_FALSE(observable({dead_leaf(leaf), slow_adapter(0, 0.5)}));
  EXPECT_TRUE(observable({lost_uplinks(leaf, 0.5)}));
  EXPECT_FALSE(are_observable({lost_uplinks(leaf, 0.5)}, racks(2, 8), Routing::per_connection));
}

TEST(RandomFaults, AreOfEveryKindThatTheFabricCanShow) {
  std::mt19937_64 random(1);
  const auto kinds_on = [&](const Fabric& fabric, bool with_pairs) {
    std::set<FaultKind> kinds;
    for (int run = 0; run < 300; ++run) {
      const auto faults = draw_faults(fabric, Routing::per_connection, with_pairs, random);
      EXPECT_THAT(faults.size(), testing::AnyOf(1, 2, 3));
      for (const Fault& fault : faults) kinds.insert(fault.kind);
    }
    return kinds;
  };
  EXPECT_EQ(kinds_on(racks(2), true).size(), kFaultKinds.size());
  EXPECT_THAT(kinds_on(racks(1, 4, 1), false),
              Each(testing::Le(FaultKind::corrupt_adapter)));  // hosts and adapters only
}

Finding about(FindingKind kind, SubjectType type, const char* name) {
  return {.kind = kind, .subject = Subject{type, name}};
}

TEST(Scores, NeedTheRightPartAndSymptom) {
  const Fabric fabric = racks(2);
  const auto on = [](FindingKind kind, std::vector<std::string> hosts) {
    return Finding{.kind = kind, .hosts = std::move(hosts)};
  };
  using Kind = FindingKind;
  struct Case {
    Fault fault;
    Finding right;
    Finding wrong;
  };
  const std::vector<Case> cases{
      {slow_host(1, 0.5), on(Kind::slow_host, {"node0001"}),
       on(Kind::slow_link, {"node0001", "node0002"})},
      {dead_adapter(3), on(Kind::dead_link, {"node0001"}), on(Kind::slow_rank, {"node0001"})},
      {dead_pair(1, 2), on(Kind::dead_link, {"node0002", "node0001"}),
       on(Kind::dead_link, {"node0002"})},
      {cut_leaf(fabric.leaf_of(1)),
       about(Kind::dead_switch, SubjectType::network_switch, "leaf0-1"),
       about(Kind::dead_switch, SubjectType::network_switch, "leaf0-0")},
      {dead_rail(1), about(Kind::dead_link, SubjectType::rail, "1"),
       about(Kind::dead_link, SubjectType::rail, "0")},
      {corrupt_spine(fabric.cables()[0].upper, 1), on(Kind::corrupt_link, {}),
       on(Kind::dead_link, {})}};
  for (const auto& [fault, right, wrong] : cases) {
    SCOPED_TRACE(describe(fault, fabric));
    EXPECT_TRUE(score(fabric, {fault}, fabric.true_topology(), {right}, {}).is_perfect());
    const Score missed = score(fabric, {fault}, fabric.true_topology(), {wrong}, {});
    EXPECT_EQ(missed.all.named, 0);
    EXPECT_EQ(missed.all.false_errors, 1);
  }
}

TEST(Scores, UseTheNamesOfTheGivenTopology) {
  const Fabric fabric = racks(2);
  const Finding rack = about(FindingKind::dead_switch, SubjectType::network_switch, "leaf0-0");
  const Fault fault = cut_leaf(fabric.leaf_of(1));
  EXPECT_TRUE(score(fabric, {fault}, fabric.slurm_topology(), {rack}, {}).is_perfect());
  EXPECT_FALSE(score(fabric, {fault}, {}, {rack}, {}).is_perfect());
}

TEST(Scores, CountWarningsAndDrainsApart) {
  const Fabric fabric = racks(2);
  const std::vector faults{slow_host(1, 0.5), slow_rail(0, 0.5), dead_pair(2, 3)};
  std::vector findings{Finding{.kind = FindingKind::slow_host, .hosts = {"node0001"}},
                       about(FindingKind::tiers, SubjectType::rail, "0")};
  for (Finding& finding : findings) finding.severity = Severity::warning;
  Score sum = score(fabric, faults, {}, findings, {"node0001"});
  EXPECT_EQ(sum.all.wrong_drains, 0);
  sum += score(fabric, faults, {}, findings, {"node0002", "node0003"});
  EXPECT_EQ(sum.runs, 2);
  EXPECT_EQ(sum.all.faults, 6);
  EXPECT_EQ(sum.all.wrong_drains, 1);
  EXPECT_EQ(sum.all.false_errors, 0);
  EXPECT_EQ(sum.by_kind[FaultKind::slow_host].only_warned, 2);
  EXPECT_EQ(sum.by_kind[FaultKind::slow_host].named, 0);
  EXPECT_EQ(sum.by_kind[FaultKind::slow_rail].named, 2);
}

}  // namespace
}  // namespace collbench::simulation
