#include "collectives/inventory/differences.hpp"

#include <gmock/gmock.h>

#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Texts = EvidenceValue::Texts;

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
  EXPECT_THAT(
      findings[0],
      testing::AllOf(has_evidence("fact", "library.nccl"), has_evidence("values", Texts{"2.21.5"}),
                     has_evidence("majority_value", "2.28.9"), has_evidence("majority_count", 63)));
  EXPECT_EQ(subject_of(findings[0]), (Subject{SubjectType::host, "node7"}));
  EXPECT_EQ(findings[0].severity, Severity::warning);
  EXPECT_THAT(findings[1].hosts, ElementsAre("node9", "node10"));
}

TEST(CompareHosts, ATieNamesBothSidesAndNcclNeedsOneAlgorithm) {
  std::vector<HostInfo> hosts = cluster(2);
  hosts[1].facts["variable.NCCL_ALGO"] = "Tree";
  const Finding finding = compare_hosts(hosts).at(0);
  EXPECT_THAT(finding.hosts, ElementsAre("node1", "node2"));
  EXPECT_THAT(finding, has_evidence("values", Texts{"unset", "Tree"}));
  EXPECT_EQ(finding.severity, Severity::error);
  for (HostInfo& host : hosts) host.facts.erase("library.nccl");
  EXPECT_EQ(compare_hosts(hosts).at(0).severity, Severity::warning);
}

TEST(CompareHosts, AVariableThatMayDifferMustStillBeSetEverywhereOrNowhere) {
  std::vector<HostInfo> hosts = cluster(3);
  hosts[0].facts["variable.NCCL_IB_HCA"] = "mlx5_0";
  const Finding finding = compare_hosts(hosts).at(0);
  EXPECT_THAT(finding, has_reason(Reason::variable_partly_set));
  EXPECT_THAT(finding, has_evidence("set_hosts", Texts{"node1"}));
  EXPECT_THAT(finding.hosts, ElementsAre("node2", "node3"));
  EXPECT_EQ(finding.severity, Severity::warning);
  hosts[1].facts["variable.NCCL_IB_HCA"] = hosts[2].facts["variable.NCCL_IB_HCA"] = "mlx5_1";
  EXPECT_THAT(compare_hosts(hosts), IsEmpty());
}

}  // namespace
}  // namespace collbench
