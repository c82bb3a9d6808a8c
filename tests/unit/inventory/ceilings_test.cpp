#include "collectives/inventory/ceilings.hpp"

#include <gmock/gmock.h>

#include "support/clusters.hpp"

namespace collbench {
namespace {

using testing::HasSubstr;

constexpr CeilingOptions kNccl{.reduces_by_host = true};

int world(const RankInfo&) { return 0; }
int rail(const RankInfo& rank) { return rank.local_rank.value_or(0); }

Ceiling ceiling_of(const Report& report, const char* collective = "all_reduce",
                   int (*group_of)(const RankInfo&) = world,
                   const CeilingOptions& options = kNccl) {
  const CaseKey key{.collective = collective, .op = "sum", .dtype = "float32"};
  return derive_ceiling(report, HostIndex(report), layout_by(report, group_of), key, options)
      .value();
}

template <class... Arguments>
double gbytes_s_of(const Report& report, const Arguments&... arguments) {
  return ceiling_of(report, arguments...).gbytes_s.value_or(0);
}

Report cpu_cluster(int hosts, int ranks_per_host, std::optional<double> rate_gbytes_s) {
  Report report = cluster_of(hosts, {.gpus = ranks_per_host});
  for (HostInfo& host : report.hosts) {
    host.hardware = {.adapters = {{"eth0", false, true, {}, rate_gbytes_s}}};
  }
  for (RankInfo& rank : report.ranks) {
    rank = {.rank = rank.rank,
            .host = rank.host,
            .local_rank = rank.local_rank,
            .affinity = {.adapters = {"eth0"}}};
  }
  return report;
}

// docs/accuracy.md names the sources.
TEST(Ceilings, AreWithinATenthOfPublishedMeasurements) {
  for (const auto& [hosts, model, published] : {std::tuple(1, kA100, 235.0),
                                                {1, kH100, 480},
                                                {1, kB200, 846},
                                                {8, kH100, 387},
                                                {4, kA100, 192},
                                                {4, kB200, 382}}) {
    const double derived = gbytes_s_of(cluster_of(hosts, model));
    EXPECT_NEAR(derived, published, published / 10);
  }
}

TEST(Ceilings, NvlsCountsOnlyWhereItCanBeUsed) {
  Report report = cluster_of(1, kH100);
  EXPECT_THAT(ceiling_of(report).basis, HasSubstr("NVLS"));
  EXPECT_NEAR(gbytes_s_of(report, "all_gather"), 370.8, 0.1);
  EXPECT_NEAR(gbytes_s_of(cluster_of(1, {.gpus = 2})), 370.8, 0.1);
  const CaseKey product{.collective = "all_reduce", .op = "product", .dtype = "float32"};
  EXPECT_NEAR(*derive_ceiling(report, HostIndex(report), layout_by(report, world), product, kNccl)
                   ->gbytes_s,
              370.8, 0.1);
  for (const auto& [name, value] :
       {std::pair("NCCL_NVLS_ENABLE", "0"), {"NCCL_ALGO", "Ring"}, {"NCCL_ALGO", "^NVLS"}}) {
    report.run.variables = {{name, value}};
    EXPECT_NEAR(gbytes_s_of(report), 370.8, 0.1) << value;
  }
}

TEST(Ceilings, AnAllReduceOnTwoHostsCanPassTheNetworksRate) {
  Report report = cluster_of(2, {.adapter_gbits_s = 100});
  EXPECT_DOUBLE_EQ(gbytes_s_of(report), 100 * 2 * 15.0 / 16);
  EXPECT_DOUBLE_EQ(gbytes_s_of(report, "all_gather"), 100);
  EXPECT_DOUBLE_EQ(gbytes_s_of(report, "all_reduce", world, CeilingOptions()), 100);
  report.run.variables = {{"NCCL_ALGO", "Ring"}};
  EXPECT_DOUBLE_EQ(gbytes_s_of(report), 100);
  EXPECT_EQ(ceiling_of(cluster_of(2, kH100)).bottleneck, Bottleneck::nvlink);
}

TEST(Ceilings, OnTwoHostsOnlyHalfOfARingsCeilingIsTooSlow) {
  const auto is_slow = [](double adapter_gbits_s, double busbw_gbytes_s) {
    Report report = cluster_of(2, {.adapter_gbits_s = adapter_gbits_s});
    report.layouts = {layout_by(report, world)};
    report.results = {{.key = {.collective = "all_reduce", .bytes = 1U << 30U, .layout = "layout"},
                       .group_size = 16,
                       .time_us = {.median = 2e6 / busbw_gbytes_s},
                       .busbw_gbytes_s = busbw_gbytes_s}};
    add_ceilings(report, kNccl);
    return std::ranges::max(report.ceilings, {}, &SweepCeiling::share).share < kLowestGoodShare;
  };
  EXPECT_FALSE(is_slow(100, 180));
  EXPECT_FALSE(is_slow(100, 93));
  EXPECT_TRUE(is_slow(100, 45));
  EXPECT_FALSE(is_slow(200, 170));  // here NVLink sets the ceiling, and the network that of a ring
  EXPECT_TRUE(is_slow(400, 160));
}

TEST(Ceilings, FollowEachCollectivesTraffic) {
  const Report report = cluster_of(4, kH100);
  EXPECT_DOUBLE_EQ(gbytes_s_of(report, "all_to_all"), 50.0 * 31 / 24);
  EXPECT_DOUBLE_EQ(gbytes_s_of(report, "gather"), 50.0 * 31 / 24);
  EXPECT_DOUBLE_EQ(gbytes_s_of(report, "send_recv"), 50);
  EXPECT_DOUBLE_EQ(gbytes_s_of(report, "all_reduce", rail), 50);
  EXPECT_FALSE(derive_ceiling(report, HostIndex(report), layout_by(report, world),
                              {.collective = "barrier"}, kNccl));
  const Report lone = cluster_of(1, kH100);
  EXPECT_FALSE(derive_ceiling(lone, HostIndex(lone), layout_by(lone, rail),
                              {.collective = "all_reduce"}, kNccl));
}

TEST(Ceilings, GroupsShareAnAdapter) {
  const Report report = cpu_cluster(3, 4, 10);
  EXPECT_DOUBLE_EQ(gbytes_s_of(report), 10);
  EXPECT_DOUBLE_EQ(gbytes_s_of(report, "all_reduce", rail), 2.5);
}

TEST(Ceilings, TheSlowestHostAndASlowSlotSetTheNetworkCeiling) {
  Report report = cluster_of(4, kH100);
  for (Adapter& adapter : report.hosts[2].hardware.adapters) adapter.pci.max_generation = 4;
  EXPECT_NEAR(gbytes_s_of(report), 252, 0.1);
  EXPECT_THAT(ceiling_of(report).basis, HasSubstr("on node3"));
}

TEST(Ceilings, ADegradedLinkDoesNotLowerThem) {
  Report report = cluster_of(1, kH100);
  const double healthy = gbytes_s_of(report);
  report.hosts[0].hardware.gpus[3].nvlinks.active = 9;
  EXPECT_EQ(gbytes_s_of(report), healthy);
}

TEST(Ceilings, BridgedPairsFallBackOnPcie) {
  Report report = cluster_of(1, {4, 80, 12, 4});
  for (GpuState& gpu : report.hosts[0].hardware.gpus) {
    gpu.nvlinks = {12, 12, false, std::vector(12, fmt::format("gpu{}", gpu.index ^ 1))};
  }
  EXPECT_NEAR(gbytes_s_of(report), 31.5, 0.1);
  EXPECT_EQ(
      ceiling_of(report, "all_reduce", [](const RankInfo& rank) { return rank.rank / 2; }).gbytes_s,
      240);
}

TEST(Ceilings, HostsOfOneNvlinkDomainUseNoAdapter) {
  Report report = cluster_of(18, {4, 100});
  for (HostInfo& host : report.hosts) {
    host.transport = Transport{.peer_to_peer = true, .multi_node_nvlink = true};
    for (GpuState& gpu : host.hardware.gpus) gpu.clique = "rack1";
  }
  EXPECT_NEAR(gbytes_s_of(report), 835, 83);
  report.hosts.back().hardware.gpus[0].clique = "rack2";
  EXPECT_FALSE(ceiling_of(report).gbytes_s);
}

TEST(Ceilings, AnUnknownCeilingIsLeftOutWithItsReason) {
  const auto why_none = [](const Report& report) {
    const Ceiling ceiling = ceiling_of(report);
    return ceiling.gbytes_s ? "it has one" : ceiling.basis;
  };
  EXPECT_THAT(why_none(cpu_cluster(1, 4, 10)), HasSubstr("through memory"));
  EXPECT_THAT(why_none(cpu_cluster(3, 1, {})), HasSubstr("eth0 is virtual"));
  EXPECT_THAT(why_none(cluster_of(1, {8, 150})), HasSubstr("is not known"));
  Report report = cluster_of(1, kH100);
  report.hosts[0].transport = Transport{.shared_memory = true};
  EXPECT_THAT(why_none(report), HasSubstr("shared memory"));
  report = cluster_of(1, kH100);
  report.ranks[1].pci_address = report.ranks[0].pci_address;
  EXPECT_THAT(why_none(report), HasSubstr("share a GPU"));
  EXPECT_EQ(gbytes_s_of(cpu_cluster(3, 1, {}), "all_reduce", world, CeilingOptions{12.5}), 12.5);
}

}  // namespace
}  // namespace collbench
