#include "collectives/diagnose/topology/placement.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "collectives/diagnose/topology/slurm_address.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using Names = std::vector<std::string>;

Attachment on(std::string host, std::string leaf) {
  return {std::move(host), {}, {}, {}, std::move(leaf)};
}
Attachment of(std::string host, std::optional<std::string> adapter = {},
              std::optional<std::string> guid = {}) {
  return {std::move(host), {}, std::move(adapter), std::move(guid), "stale"};
}

Names leaves_of(const Topology& topology) {
  Names leaves;
  for (const Attachment& one : topology.attachments) leaves.push_back(one.leaf.value_or("-"));
  return leaves;
}

Names switches_of(const Topology& topology) {
  Names texts;
  for (const Switch& one : topology.switches) {
    texts.push_back(one.name);
    for (const std::string& parent : one.parents) texts.back() += " " + parent;
  }
  return texts;
}

Topology two_rails() {
  Topology fabric;
  fabric.source = "file";
  fabric.switches = {{"leaf1", {"spine1"}, 4}, {"leaf2", {"spine2"}, 2}, {"leaf3", {"spine3"}, 2},
                     {"spine1", {"core"}, {}}, {"spine2", {}, {}},       {"spine3", {}, {}}};
  fabric.attachments = {{"n1", {}, "mlx5_0", "00000000000000a0", "leaf1"},
                        {"n1", {}, "mlx5_1", "00000000000000a1", "leaf2"},
                        {"", {}, {}, "00000000000000b0", "leaf3"}};
  return fabric;
}

TEST(PlaceIn, JoinsByGuidThenByAdapterThenByHost) {
  const Topology placed =
      place_in(two_rails(),
               {of("n1", "mlx5_0", "00000000000000a1"), of("n1", "mlx5_0", "00000000000000ff"),
                of("n1", "eth0"), of("n1", "mlx5_0+mlx5_1"), of("renamed", {}, "00000000000000b0")},
               {});
  EXPECT_THAT(leaves_of(placed), ElementsAre("leaf2", "leaf1", "leaf[1-2]", "leaf[1-2]", "leaf3"));
  EXPECT_THAT(placed.missing_hosts, IsEmpty());
  EXPECT_EQ(placed.source, "file");
}

TEST(PlaceIn, AJoinedLeafHasAllParentsAndUplinksAndOtherSwitchesAreLeftOut) {
  const Topology placed = place_in(two_rails(), {of("n1")}, {});
  EXPECT_THAT(switches_of(placed),
              ElementsAre("core", "leaf[1-2] spine1 spine2", "spine1 core", "spine2"));
  EXPECT_EQ(placed.switches[1].uplinks, 6);
}

TEST(PlaceIn, ListsAHostOnceIfNoneOfItsAdaptersIsKnown) {
  const Topology placed = place_in(
      two_rails(), {of("n10"), of("n9"), of("n9"), of("n2"), of("n2", {}, "00000000000000b0")}, {});
  EXPECT_THAT(leaves_of(placed), ElementsAre("-", "-", "-", "-", "leaf3"));
  EXPECT_THAT(placed.missing_hosts, ElementsAre("n9", "n10"));
}

TEST(PlaceIn, MatchesOtherNamesOfAHostUnlessTheyAreAmbiguous) {
  Topology fabric;
  fabric.attachments = {on("a", "1"),      on("B.example", "2"), on("gpu7", "3"),
                        on("d.east", "4"), on("d.west", "5"),    on("e.east", "6"),
                        on("f", "7"),      on("10.0.0.1", "8")};
  const Topology placed = place_in(fabric,
                                   {of("a.example"), of("b"), of("c"), of("d"), of("d.west"),
                                    of("e.west"), of("f.east"), of("f.west"), of("10.0.0.2")},
                                   {{"c", "gpu7"}});
  EXPECT_THAT(leaves_of(placed), ElementsAre("1", "2", "3", "-", "5", "-", "-", "-", "-"));
}

Topology with_a_host_on(const Names& leaves, std::vector<Switch> switches) {
  Topology topology;
  topology.switches = std::move(switches);
  for (const std::string& leaf : leaves) topology.attachments.push_back(on("n" + leaf, leaf));
  return topology;
}

TEST(GroupsAbove, LeavesThatShareASpineAreAPodAndTheCoreIsLeftOut) {
  const Topology topology = with_a_host_on({"a", "b", "c"}, {{"a", {"s1", "s2"}, {}},
                                                             {"b", {"s2", "s3"}, {}},
                                                             {"c", {"s4"}, {}},
                                                             {"s1", {"core"}, {}},
                                                             {"s4", {"core"}, {}}});
  EXPECT_THAT(groups_above(topology),
              ElementsAre(Pair("a", Names{"a", "s[1-3]"}), Pair("b", Names{"b", "s[1-3]"}),
                          Pair("c", Names{"c", "s4"})));
}

TEST(GroupsAbove, ANameMeansOneGroupInATreeOfUnevenDepth) {
  const Topology topology = with_a_host_on(
      {"a", "b", "c"}, {{"a", {"spine"}, {}}, {"spine", {"core"}, {}}, {"b", {"core"}, {}}});
  EXPECT_THAT(groups_above(topology),
              ElementsAre(Pair("a", Names{"a", "spine", "core"}), Pair("b", Names{"b", "core"}),
                          Pair("c", Names{"c"})));
}

TEST(GroupsAbove, KeepsALoneLeafAndEndsOnALoop) {
  EXPECT_THAT(groups_above(with_a_host_on({"a"}, {{"a", {"s"}, {}}})),
              ElementsAre(Pair("a", Names{"a"})));
  EXPECT_THAT(groups_above(with_a_host_on({"a", "b"}, {{"a", {"s"}, {}}, {"s", {"a"}, {}}})),
              ElementsAre(Pair("a", Names{"a"}), Pair("b", Names{"b"})));
}

TEST(PlaceIn, PlacesEightRailsOf4096Hosts) {
  Topology fabric;
  std::vector<Attachment> job;
  for (int rank = 0; rank < 32768; ++rank) {
    const std::string guid = fmt::format("{:016x}", rank);
    const std::string leaf = fmt::format("leaf{}", rank / 256 * 8 + rank % 8);
    if (rank % 256 < 8) fabric.switches.push_back({leaf, {fmt::format("s{}", rank / 4096)}, 32});
    fabric.attachments.push_back({fmt::format("n{}", rank / 8), {}, {}, guid, leaf});
    job.push_back(of(fmt::format("n{}", rank / 8), {}, guid));
  }
  const Topology placed = place_in(fabric, job, {});
  EXPECT_EQ(leaves_of(placed), leaves_of(fabric));
  EXPECT_THAT(groups_above(placed).at("leaf1023"), ElementsAre("leaf1023", "s7"));
}

Topology from_slurm(std::string host, std::string address, std::string pattern) {
  return topology_from_slurm(
      std::vector<SlurmAddress>{{std::move(host), std::move(address), std::move(pattern)}});
}

TEST(SlurmAddress, GivesTheSwitchesAboveAHost) {
  const std::string two = "switch.switch.node";
  const auto switches = [](const auto&... parts) { return switches_of(from_slurm(parts...)); };
  EXPECT_THAT(switches("n7", "s[1-2].l2.n7", two), ElementsAre("l2 s1 s2", "s1", "s2"));
  EXPECT_THAT(switches("n7", "s.l.other-name", two), ElementsAre("l s", "s"));
  EXPECT_THAT(switches("n7", "s.l.n7.example.org", two), ElementsAre("l s", "s"));
  EXPECT_THAT(switches("n7", ".l.n7", two), ElementsAre("l"));
  EXPECT_THAT(switches("n7", "c..l.n7", "switch." + two), ElementsAre("c", "l c"));
  EXPECT_THAT(switches("n7", "sw.2.[1-2].sw.1.4.n7", two),
              ElementsAre("sw.1.4 sw.2.1 sw.2.2", "sw.2.1", "sw.2.2"));
  EXPECT_THAT(switches("n7.dc", "s.dc.l.dc.n7.dc", two), ElementsAre("l.dc s.dc", "s.dc"));
  EXPECT_THAT(switches("n7", "rack.a.n7", "block.node"), ElementsAre("rack.a"));
  EXPECT_THAT(leaves_of(from_slurm("n7", "s.l[1-2].n7", two)), ElementsAre("l1", "l2"));
}

TEST(SlurmAddress, LeavesOutAHostWhoseAddressIsNotUnderstood) {
  const Topology topology = topology_from_slurm(std::vector<SlurmAddress>{
      {"a", "a", "node"},
      {"b", "", ""},
      {"c", "x.y.z.c", "switch.switch.node"},
      {"d", "l[1-999999999].d", "switch.node"},
      {"e", "l.e", "switch.switch.node"},
      {"f", "l.f", "switch.node"},
      {"f", "l.f", "switch.node"},
  });
  EXPECT_THAT(leaves_of(topology), ElementsAre("l"));
  EXPECT_EQ(topology.attachments[0].host, "f");
}

TEST(SlurmAddress, NeverThrows) {
  std::mt19937 random(1);
  constexpr std::string_view kLetters = "..[]-,19ns";
  for (int trial = 0; trial < 3000; ++trial) {
    std::string address(random() % 14, ' ');
    for (char& letter : address) letter = kLetters[random() % kLetters.size()];
    EXPECT_NO_THROW(groups_above(from_slurm("n", address, "switch.switch.node"))) << address;
  }
}

}  // namespace
}  // namespace collbench
