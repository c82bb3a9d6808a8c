#include <gmock/gmock.h>

#include "support/findings.hpp"
#include "tests/simulator/random_faults.hpp"
#include "tests/simulator/score.hpp"
#include "verdicts.hpp"

// Faults of switches and rails.

namespace collbench::simulation {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::size_t middle_leaf() { return leaf_of_rank(kThreeLeaves, 4); }

class OnEachRouting : public testing::TestWithParam<std::tuple<Routing, Depth>> {
 protected:
  static Report verdict(const Fault& fault, bool has_topology) {
    return verdict_on({.shape = kThreeLeaves,
                       .faults = {fault},
                       .has_topology = has_topology,
                       .depth = std::get<1>(GetParam()),
                       .routing = std::get<0>(GetParam())});
  }

  /// With the topology the fault is the only error, and with or without it no host is drained.
  static void expect_named(const Fault& fault, const std::string& name, int exit_code) {
    const Report report = verdict(fault, true);
    EXPECT_THAT(named(report), ElementsAre(name)) << messages(report);
    EXPECT_EQ(report.exit_code, exit_code);
    EXPECT_THAT(drain(report), IsEmpty());
    const Report without_topology = verdict(fault, false);
    EXPECT_THAT(drain(without_topology), IsEmpty()) << messages(without_topology);
  }
};
INSTANTIATE_TEST_SUITE_P(Switches, OnEachRouting,
                         testing::Combine(testing::Values(Routing::per_connection,
                                                          Routing::per_pair),
                                          testing::Values(Depth::full, Depth::quick)));

TEST_P(OnEachRouting, SlowUplinks) {
  expect_named(slow_uplinks(middle_leaf(), 0.075), "slow_switch switch leaf1-0", 3);
}

TEST_P(OnEachRouting, OneOfTwoUplinksIsSlow) {
  expect_named(slow_uplinks(middle_leaf(), 0.075, 0.5), "slow_switch switch leaf1-0", 3);
}

TEST_P(OnEachRouting, UplinksThatSuitOnePairAreSlowUnderLoad) {
  const Fault narrow = slow_uplinks(middle_leaf(), 0.25);
  expect_named(narrow, "slow_switch switch leaf1-0", 3);
  EXPECT_THAT(verdict(narrow, true).findings[0], has_evidence("under_load", true));
}

TEST_P(OnEachRouting, ALeafIsCutOff) {
  expect_named(cut_leaf(middle_leaf()), "dead_switch switch leaf1-0", 4);
  EXPECT_THAT(verdict(cut_leaf(middle_leaf()), true).findings[0].affected_hosts,
              ElementsAre("node0004", "node0005", "node0006", "node0007"));
}

TEST_P(OnEachRouting, ALeafIsDead) {
  expect_named(dead_leaf(middle_leaf()), "dead_switch switch leaf1-0", 4);
}

TEST_P(OnEachRouting, ASpineCorrupts) {
  const Fabric fabric(kThreeLeaves, 1);
  const std::size_t spine = fabric.cables()[fabric.uplinks_of(middle_leaf())[0]].upper;
  expect_named(corrupt_spine(spine, 1), "corrupt_link fabric", 6);
}

TEST_P(OnEachRouting, ACorruptSpineDrainsNoHostThatTheTopologyMisplaces) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const Fabric fabric(kThreeLeaves, seed);
    Simulator simulator(fabric, {.routing = std::get<0>(GetParam()), .seed = seed});
    simulator.add(corrupt_spine(fabric.cables()[fabric.uplinks_of(middle_leaf())[0]].upper, 1));
    Topology topology = fabric.true_topology();
    topology.attachments[4].leaf = topology.attachments[0].leaf;
    const Report report =
        diagnose(fabric, simulator, topology, {.depth = std::get<1>(GetParam()), .seed = seed});
    EXPECT_EQ(report.exit_code, 6);
    EXPECT_THAT(drain(report), IsEmpty()) << seed << messages(report);
  }
}

TEST(Switches, TwoPairsOnOneUnknownCableAreNoSlowLinks) {
  for (std::uint64_t seed = 5; seed < 60; seed += 6) {
    const Fabric fabric({.hosts = 128, .rails = 8, .hosts_per_leaf = 16, .uplinks_per_leaf = 16},
                        seed);
    Simulator simulator(fabric,
                        {.routing = static_cast<Routing>((seed + seed / 6) % 3), .seed = seed});
    const Report report =
        diagnose(fabric, simulator, Topology(), {.depth = Depth::quick, .seed = seed});
    EXPECT_EQ(report.exit_code, 0) << seed << messages(report);
  }
}

TEST(Switches, EqualOversubscriptionIsMeasuredButIsNoFinding) {
  Shape shape = kThreeLeaves;
  shape.uplink_speed = 1;
  const Report report =
      verdict_on({.shape = shape, .has_topology = true, .routing = Routing::adaptive});
  EXPECT_THAT(named(report), IsEmpty());
  EXPECT_THAT(named(report, Severity::warning), IsEmpty());
  EXPECT_LT(report.diagnosis->bisection->gbytes_s, report.diagnosis->bisection->quiet_gbytes_s);
}

TEST(Switches, AnInferredGroupIsAWarningDownToAQuarterOfTheSpeed) {
  Shape shape = kThreeLeaves;
  shape.shuffled = true;
  const Report slower = verdict_on({.shape = shape, .faults = {slow_uplinks(middle_leaf(), 0.1)}});
  EXPECT_EQ(slower.exit_code, 0) << messages(slower);
  ASSERT_THAT(named(slower, Severity::warning), ElementsAre("tiers fabric"));
  EXPECT_EQ(slower.findings[0].affected_hosts.size(), 4U);
  EXPECT_EQ(slower.topology->source, kInferredTopology);
  const Report very_slow =
      verdict_on({.shape = shape, .faults = {slow_uplinks(middle_leaf(), 0.05)}});
  EXPECT_EQ(very_slow.exit_code, 3);
  EXPECT_THAT(drain(very_slow), IsEmpty());
}

TEST(Switches, ACutBetweenTwoRacksBlamesNeitherAlone) {
  Shape shape = kThreeLeaves;
  shape.hosts = 8;
  for (const bool has_topology : {false, true}) {
    const Report report = verdict_on({.shape = shape,
                                      .faults = {cut_leaf(leaf_of_rank(shape, 0))},
                                      .has_topology = has_topology});
    EXPECT_EQ(named(report).size(), 1U);
    EXPECT_EQ(report.exit_code, 4);
    EXPECT_THAT(messages(report), HasSubstr("The cause could also be"));
    EXPECT_THAT(drain(report), IsEmpty());
  }
}

TEST(Switches, ASlowerTierHidesNoSlowHostOrLink) {
  const Report report = verdict_on({.shape = kThreeLeaves,
                                    .faults = {slow_host(9, 0.8)},
                                    .has_topology = true,
                                    .tamper = [](PairMeasurement& row) {
                                      if (*row.from_rank / 4 == *row.to_rank / 4) return;
                                      const bool is_bad_link =
                                          row.from_rank == 0 && row.to_rank == 6;
                                      scale(row, (is_bad_link ? 2 : 5) / *row.bandwidth_gbytes_s);
                                    }});
  EXPECT_THAT(named(report), ElementsAre("slow_host node0009", "slow_link node0000 node0006"))
      << messages(report);
  EXPECT_THAT(named(report, Severity::warning), ElementsAre("tiers fabric"));
}

TEST(Switches, AHostUnderAnotherLeafThanTheTopologySaysIsAWarning) {
  const Fabric fabric(kThreeLeaves, 1);
  Topology given = fabric.true_topology();
  const auto moved = std::ranges::find(given.attachments, "node0005", &Attachment::host);
  moved->leaf = "leaf0-0";
  Simulator simulator(fabric, {.noise = kNoNoise});
  simulator.add(slow_uplinks(middle_leaf(), 0.075));
  const Report report = diagnose(fabric, simulator, given, {});
  EXPECT_THAT(named(report), ElementsAre("slow_switch switch leaf1-0")) << messages(report);
  EXPECT_THAT(named(report, Severity::warning), ElementsAre("topology_mismatch node0005"));
}

TEST(Switches, HostsThatTheTopologyLacksAreListedAndTested) {
  const Fabric fabric(kThreeLeaves, 1);
  Topology given = fabric.true_topology();
  std::erase_if(given.attachments, [](const Attachment& one) { return one.host == "node0005"; });
  Simulator simulator(fabric, {.noise = kNoNoise});
  simulator.add(slow_host(5, 0.5));
  const Report report = diagnose(fabric, simulator, given, {});
  EXPECT_THAT(drain(report), ElementsAre("node0005")) << messages(report);
  EXPECT_THAT(report.findings,
              Contains(has_evidence("missing_hosts", EvidenceValue::Texts{"node0005"})));
}

TEST(Switches, AHostThatTheTopologyLacksIsNotDrainedForItsSwitch) {
  const Fabric fabric(kThreeLeaves, 1);
  Topology given = fabric.true_topology();
  std::erase_if(given.attachments, [](const Attachment& one) { return one.host == "node0005"; });
  for (const Fault& fault : {slow_uplinks(middle_leaf(), 0.075), dead_leaf(middle_leaf())}) {
    Simulator simulator(fabric, {.noise = kNoNoise});
    simulator.add(fault);
    const Report report = diagnose(fabric, simulator, given, {});
    EXPECT_NE(report.exit_code, 0);
    EXPECT_THAT(drain(report), IsEmpty()) << messages(report);
  }
}

TEST(Rails, MostOfThemCanBeAtFault) {
  Scenario scenario{.shape = with_rails(kOneSwitch, 8)};
  for (std::size_t rail = 0; rail < 7; ++rail) scenario.faults.push_back(slow_rail(rail, 0.04));
  EXPECT_EQ(named(verdict_on(scenario)).size(), 7U);
}

TEST(Rails, ADeadRailHidesNoSlowHost) {
  const Report report =
      verdict_on({.shape = with_rails(kOneSwitch, 4), .faults = {dead_rail(2), slow_host(3, 0.5)}});
  EXPECT_THAT(named(report), ElementsAre("dead_link rail 2", "slow_host node0003"));
  EXPECT_THAT(drain(report), ElementsAre("node0003"));
}

TEST(Rails, HalfSpeedMayBeByDesignAndMuchLessIsAnError) {
  const Report half =
      verdict_on({.shape = with_rails(kOneSwitch, 4), .faults = {slow_rail(2, 0.5)}});
  EXPECT_THAT(named(half, Severity::warning), ElementsAre("tiers rail 2"));
  EXPECT_EQ(half.exit_code, 0);
  const Report very_slow =
      verdict_on({.shape = with_rails(kOneSwitch, 4), .faults = {slow_rail(2, 0.04)}});
  EXPECT_THAT(named(very_slow), ElementsAre("slow_link rail 2"));
  EXPECT_THAT(drain(very_slow), IsEmpty());
}

/// A small part of benchmarks/diagnose_simulation.cpp.
TEST(Simulation, MixedFaultsAreNamedAndNoHealthyHostIsDrained) {
  Score total;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    std::mt19937_64 random(seed);
    const Fabric fabric({.hosts = 32, .rails = 2}, seed);
    const auto routing = static_cast<Routing>(seed % 3);
    const std::vector<Fault> faults = draw_faults(fabric, routing, false, random);
    Simulator simulator(fabric, {.routing = routing, .seed = seed});
    for (const Fault& fault : faults) simulator.add(fault);
    const Topology& given = fabric.true_topology();
    const Report report = diagnose(fabric, simulator, given, {.depth = Depth::quick, .seed = seed});
    total += score(fabric, faults, given, report.findings, drain(report));
  }
  EXPECT_GE(10 * total.all.named, 9 * total.all.faults);
  EXPECT_EQ(total.all.wrong_drains, 0U);
}

}  // namespace
}  // namespace collbench::simulation
