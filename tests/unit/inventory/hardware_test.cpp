#include <gmock/gmock.h>

#include "collectives/inventory/affinity.hpp"
#include "collectives/inventory/hardware_checks.hpp"
#include "collectives/inventory/pci.hpp"
#include "support/clusters.hpp"
#include "support/findings.hpp"
#include "support/scratch_folder.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Names = std::vector<std::string>;

auto is(Reason reason, Severity severity) {
  return AllOf(has_reason(reason), testing::Field(&Finding::severity, severity));
}

class TwoHosts : public testing::Test {
 protected:
  std::vector<Finding> check() const { return check_hardware(report_); }

  void for_all_gpus(void (*change)(GpuState&)) {
    for (HostInfo& host : report_.hosts) std::ranges::for_each(host.hardware.gpus, change);
  }

  /// The adapters of the second host's ranks, once they may use all that NCCL would.
  std::vector<Names> settle(const Properties& variables = {}) {
    std::vector<RankInfo*> ranks;
    for (RankInfo& rank : std::span(report_.ranks).subspan(8)) {
      rank.affinity.adapters = adapters_for_rdma_library(host_.adapters, variables);
      ranks.push_back(&rank);
    }
    settle_affinities(ranks, host_);
    std::vector<Names> all;
    all.reserve(ranks.size());
    for (const RankInfo* rank : ranks) all.push_back(rank->affinity.adapters);
    return all;
  }

  Report report_ = cluster_of(2, kH100);
  Hardware& host_ = report_.hosts[1].hardware;
  GpuState& gpu_ = host_.gpus[3];
  Adapter& adapter_ = host_.adapters[3];
};

TEST_F(TwoHosts, WhatIsNormalRaisesNothing) {
  gpu_.pci.generation.reset();  // it was idle
  gpu_.pci.replays = 3;
  gpu_.nvlinks.errors = 20;
  host_.gpus[4].pci.width = host_.gpus[4].pci.max_width = 8;
  host_.gpus[5].mig = true;
  host_.gpus[5].nvlinks.active = 0;
  host_.gpus[6] = {.index = 6, .name = "a display card"};
  host_.adapters.push_back({"mlx5_8:1", true, false, "InfiniBand", {}, adapter_.pci});
  EXPECT_THAT(check(), IsEmpty());
  EXPECT_THAT(check_affinities(report_), IsEmpty());
}

TEST_F(TwoHosts, ALinkWorseThanItsPeersIsAnErrorOfThatGpu) {
  gpu_.pci.width = 8;
  const std::vector<Finding> findings = check();
  ASSERT_THAT(findings, ElementsAre(is(Reason::pcie_narrow, Severity::error)));
  EXPECT_EQ(message_of(findings[0]), "node2: GPU 3 runs at PCIe x8; the others run at x16.");
  EXPECT_THAT(findings[0].ranks, ElementsAre(11));
  EXPECT_EQ(findings[0].subject, (Subject{SubjectType::gpu, "3"}));
}

TEST_F(TwoHosts, ALinkThatWasNotReadUnderLoadOnlyWarns) {
  gpu_.pci.width = 8;
  gpu_.pci.generation.reset();
  EXPECT_THAT(check(), ElementsAre(is(Reason::pcie_narrow, Severity::warning)));
}

TEST_F(TwoHosts, WithoutASwitchAGpuWithNoNvlinkWarnsOnlyIfOthersHaveSome) {
  for_all_gpus([](GpuState& gpu) { gpu.nvlinks = {.count = 12}; });
  EXPECT_THAT(check(), IsEmpty());
  for_all_gpus([](GpuState& gpu) { gpu.nvlinks.active = 12; });
  gpu_.nvlinks.active = 0;
  EXPECT_THAT(check(), ElementsAre(is(Reason::nvlinks_down, Severity::warning)));
}

TEST_F(TwoHosts, PortsThatAreDownWarnUnlessNcclMayNotUseThem) {
  for (Adapter& adapter : host_.adapters) {
    adapter.active = false;
    adapter.rate_gbytes_s.reset();
  }
  host_.adapters.push_back({"mlx5_9:1", true, true, "Ethernet", 12.5});
  EXPECT_EQ(message_of(check().at(0)), "node2: 0 of 8 RDMA ports active.");
  host_.adapters[0].active = true;
  EXPECT_THAT(check(),
              AllOf(testing::SizeIs(7), Each(is(Reason::adapter_down, Severity::warning))));
  report_.run.variables = {{"NCCL_IB_HCA", "mlx5_0"}};
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(TwoHosts, ASlowPortIsAnErrorOnlyIfItIsAGpusBestAndMostAreFaster) {
  Adapter storage = adapter_;
  storage.name = "mlx5_9:1";
  storage.rate_gbytes_s = 12.5;
  host_.adapters.push_back(storage);
  EXPECT_THAT(check(), IsEmpty());
  host_.adapters[0].rate_gbytes_s = 25;
  EXPECT_THAT(check(), ElementsAre(is(Reason::port_slow, Severity::error)));
  for (const std::size_t i : {1U, 2U, 4U}) host_.adapters[i].rate_gbytes_s = 25;
  EXPECT_THAT(check(), AllOf(testing::SizeIs(4), Each(is(Reason::port_slow, Severity::warning))));
}

TEST_F(TwoHosts, AllPortsOfAFlatBusServeTheGpusButThoseOfAnotherLinkLayer) {
  for (GpuState& gpu : host_.gpus) gpu.pci.bridges = {gpu.pci.address};
  host_.adapters.push_back({"mlx5_9:1", true, true, "Ethernet", 12.5, adapter_.pci});
  EXPECT_THAT(ports_of_gpus(host_, {}), testing::SizeIs(8));
}

TEST_F(TwoHosts, WhatAllGpusShareIsOnlyAWarning) {
  for_all_gpus([](GpuState& gpu) { gpu.pci.generation = 4; });
  EXPECT_THAT(check(), AllOf(testing::SizeIs(16), Each(is(Reason::pcie_slow, Severity::warning))));
  report_ = cluster_of(2, kH100);
  for_all_gpus([](GpuState& gpu) { gpu.nvlinks.active = 14; });
  EXPECT_THAT(check(),
              AllOf(testing::SizeIs(16), Each(is(Reason::nvlinks_down, Severity::warning))));
}

TEST_F(TwoHosts, AHostThatLostASwitchDiffersFromTheOthers) {
  for (GpuState& gpu : host_.gpus) gpu.nvlinks.active = 14;
  EXPECT_THAT(check(), AllOf(testing::SizeIs(8), Each(is(Reason::nvlinks_down, Severity::error))));
}

TEST_F(TwoHosts, ErrorCountsAreJudgedByTheirRate) {
  gpu_.pci.replays = 900;
  EXPECT_THAT(check(), ElementsAre(is(Reason::pcie_replays, Severity::warning)));
  host_.watched_s = 3600;
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(TwoHosts, AnAdaptersNarrowLinkCountsOnlyWhenItLimitsThePort) {
  adapter_.pci.width = 8;
  EXPECT_THAT(check(), ElementsAre(is(Reason::pcie_narrow, Severity::error)));
  for (Adapter& adapter : host_.adapters) adapter.rate_gbytes_s = 25;
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(TwoHosts, AcsCountsOnlyBetweenAGpuAndItsAdapterOnBareMetal) {
  gpu_.pci.acs_bridges = {"port3"};
  EXPECT_THAT(check(), IsEmpty());
  gpu_.pci.acs_bridges = {"to_gpu3"};
  EXPECT_THAT(check(), ElementsAre(is(Reason::acs_enabled, Severity::warning)));
  host_.virtual_machine = true;
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(TwoHosts, NcclsLogOverridesTheGuessAboutGpuDirect) {
  host_.gpu_direct = false;
  EXPECT_THAT(check(), ElementsAre(has_reason(Reason::gpu_direct_missing)));
  report_.hosts[1].transport = Transport{.gpu_direct_connections = 4};
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(TwoHosts, AFindingGetsOnlyTheCausesThatFitIt) {
  gpu_.pci.width = 8;
  host_.gpus[5].uncorrected_ecc_errors = 1;
  report_.findings = {{.kind = FindingKind::slow_rank, .ranks = {11}, .hosts = {"node2"}},
                      {.kind = FindingKind::slow_host, .hosts = {"node1"}},
                      make_finding(Reason::bit_flip, {}, {11}, {"node2"}),
                      make_finding(Reason::bit_flip, {}, {13}, {"node2"})};
  for (const Finding& fault : check()) report_.findings.push_back(fault);
  add_likely_causes(report_);
  const auto causes = [&](std::size_t index) {
    return evidence_as<Names>(report_.findings[index].evidence, "likely_causes");
  };
  EXPECT_THAT(causes(0), ElementsAre(HasSubstr("GPU 3 runs at PCIe x8")));
  EXPECT_THAT(causes(1), IsEmpty());
  EXPECT_THAT(causes(2), IsEmpty());
  EXPECT_THAT(causes(3), ElementsAre(HasSubstr("GPU 5 has 1 uncorrected ECC error")));
}

TEST_F(TwoHosts, EachRankTakesItsNearestAdapter) {
  host_.adapters.push_back({"mlx5_9:1", true, true, "Ethernet", 12.5, adapter_.pci});
  EXPECT_EQ(settle()[3], Names{"mlx5_3:1"});
  EXPECT_EQ(settle({{"NCCL_IB_HCA", "=mlx5_9"}})[3], Names{"mlx5_9:1"});
  EXPECT_THAT(settle({{"NCCL_IB_HCA", "^mlx5_3"}})[3], ElementsAre(testing::Lt("mlx5_3")));
  EXPECT_THAT(settle({{"NCCL_IB_HCA", "mlx5_1:2"}})[3], IsEmpty());
  host_.adapters.push_back({"eth0", false, true});
  EXPECT_EQ(settle({{"NCCL_IB_DISABLE", "1"}})[3], Names{"eth0"});
}

TEST_F(TwoHosts, AFlatBusSharesTheAdaptersOut) {
  for (GpuState& gpu : host_.gpus) gpu.pci.bridges = {gpu.pci.address};
  const std::vector<Names> adapters = settle();
  for (std::size_t i = 0; i < 8; ++i) EXPECT_EQ(adapters[i], Names{host_.adapters[i].name});
}

TEST_F(TwoHosts, ABadPlacementIsAWarning) {
  settle({{"NCCL_IB_HCA", "mlx5_0"}});
  report_.ranks[2].affinity.cpu_numa_nodes = {1};
  report_.ranks[3].affinity.cpu_numa_nodes = {0, 1};
  EXPECT_THAT(check_affinities(report_),
              ElementsAre(AllOf(is(Reason::cpus_far_from_gpu, Severity::warning),
                                testing::Field(&Finding::ranks, ElementsAre(2))),
                          testing::Field(&Finding::ranks, ElementsAre(12, 13, 14, 15))));
}

TEST(Sysfs, GivesARateOnlyForARealAdapter) {
  const ScratchFolder root;
  const std::string slot = "sys/devices/pci0000:16/0000:16:01.0/";
  const auto add = [&](const std::string& name, const std::string& device) {
    root.write("sys/class/net/" + name + "/operstate", "up\n");
    root.write("sys/class/net/" + name + "/speed", "100000\n");
    if (device.empty()) return;
    root.write(slot + device + "/numa_node", "-1\n");
    create_symlink(root.path() / slot / device, root.path() / "sys/class/net" / name / "device");
  };
  add("eth0", "0000:17:00.0");
  add("eth1", "0000:18:00.0/virtio1");
  add("eth2", "");
  root.write(slot + "0000:17:00.0/max_link_speed", "32.0 GT/s PCIe\n");
  root.write(slot + "0000:17:00.0/current_link_speed", "2.5 GT/s PCIe\n");
  root.write(slot + "0000:17:00.0/aer_dev_correctable", "RxErr 1\nBadTLP 6\nTOTAL_ERR_COR 7\n");
  root.write(slot + "max_link_speed", "16.0 GT/s PCIe\n");

  const std::vector<Adapter> adapters = read_adapters(root.path());
  ASSERT_EQ(adapters.size(), 3U);
  EXPECT_EQ(adapters[0].rate_gbytes_s, 12.5);
  EXPECT_FALSE(adapters[1].rate_gbytes_s || adapters[2].rate_gbytes_s);
  const PciDevice& pci = adapters[0].pci;
  EXPECT_EQ(std::tuple(pci.generation, pci.max_generation, pci.replays, pci.numa_node),
            std::tuple(1, 4, 7U, std::nullopt));
  EXPECT_THAT(pci.bridges, ElementsAre("pci0000:16", "0000:16:01.0"));
}

TEST(Sysfs, GivesTheNumaNodesOfCpus) {
  const ScratchFolder root;
  root.write("sys/devices/system/node/node0/cpulist", "0-3,8-11\n");
  root.write("sys/devices/system/node/node1/cpulist", "4-7\n");
  root.write("sys/devices/system/node/node2/cpulist", "\n");
  EXPECT_THAT(numa_nodes_of(std::vector{0, 9}, root.path()), ElementsAre(0));
  EXPECT_THAT(numa_nodes_of(std::vector{3, 4}, root.path()), ElementsAre(0, 1));
}

}  // namespace
}  // namespace collbench
