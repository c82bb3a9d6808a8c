#include "collectives/inventory/differences.hpp"

#include <gmock/gmock.h>

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<HostInfo> cluster(std::size_t size) {
  std::vector<HostInfo> hosts;
  for (std::size_t i = 1; i <= size; ++i) {
    const std::string number = std::to_string(i);
    hosts.push_back({"node" + number,
                     {{"library.nccl", "2.28.9"},
                      {"gpu.uuid", number},
                      {"cpu.list", number},
                      {"net.enx" + number + ".mtu", number},
                      {"shm", i % 2 == 0 ? "504 GiB" : "503 GiB"}}});
  }
  return hosts;
}

TEST(CompareHosts, NamesTheMinorityAndNothingThatDiffersByNature) {
  std::vector<HostInfo> hosts = cluster(64);
  EXPECT_THAT(compare_hosts(hosts), IsEmpty());
  hosts[6].facts["library.nccl"] = "2.21.5";
  hosts[8].facts["shm"] = hosts[9].facts["shm"] = "64 MiB";
  const auto findings = compare_hosts(hosts);
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].message, "node7 has NCCL 2.21.5; the other 63 have 2.28.9");
  EXPECT_EQ(findings[0].severity, Severity::warning);
  EXPECT_THAT(findings[1].hosts, ElementsAre("node9", "node10"));
}

TEST(CompareHosts, ATieNamesBothSidesAndNcclNeedsOneAlgorithm) {
  std::vector<HostInfo> hosts = cluster(2);
  hosts[1].facts["variable.NCCL_ALGO"] = "Tree";
  const Finding finding = compare_hosts(hosts).at(0);
  EXPECT_EQ(finding.message, "node1 has NCCL_ALGO unset; node2 has Tree");
  EXPECT_EQ(finding.severity, Severity::error);
  for (HostInfo& host : hosts) host.facts.erase("library.nccl");
  EXPECT_EQ(compare_hosts(hosts).at(0).severity, Severity::warning);
}

}  // namespace
}  // namespace collbench
