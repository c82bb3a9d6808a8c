#include "collectives/job/gpu_counts.hpp"

#include <gmock/gmock.h>

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<HostGpus> hosts_with(const std::vector<int>& counts) {
  std::vector<HostGpus> hosts;
  hosts.reserve(counts.size());
  for (const int count : counts) {
    hosts.push_back({.host = "host" + std::to_string(hosts.size()),
                     .ranks = std::vector<int>(static_cast<std::size_t>(count)),
                     .model = "model",
                     .visible = count,
                     .used = count,
                     .allocation = {.installed = count}});
  }
  return hosts;
}

std::vector<std::string> blamed(const std::vector<HostGpus>& hosts) {
  std::vector<std::string> names;
  for (const Finding& finding : find_missing_gpus(hosts)) names.push_back(finding.hosts.at(0));
  return names;
}

TEST(GpuCounts, AHostThatLacksGpusIsBlamed) {
  EXPECT_THAT(blamed(hosts_with({8, 7})), ElementsAre("host1"));
  EXPECT_THAT(blamed(hosts_with({6, 6, 8, 8})), ElementsAre("host0", "host1"));
  EXPECT_THAT(blamed(hosts_with({8, 4, 8})), ElementsAre("host1"));
  std::vector<HostGpus> hosts = hosts_with({8, 4});
  hosts[1].allocation.installed = 8;
  EXPECT_THAT(blamed(hosts), ElementsAre("host1"));
  hosts = hosts_with({8, 8, 7});
  hosts[2].allocation.given = 7;  // all that it has left
  EXPECT_THAT(blamed(hosts), ElementsAre("host2"));
}

TEST(GpuCounts, AnotherKindOfHostIsNotBlamed) {
  EXPECT_THAT(blamed(hosts_with({8, 8})), IsEmpty());
  EXPECT_THAT(blamed(hosts_with({8, 4})), IsEmpty());
  EXPECT_THAT(blamed(hosts_with({8, 8, 4, 4})), IsEmpty());
  EXPECT_THAT(blamed(hosts_with({8, 8, 8, 10})), IsEmpty());
  std::vector<HostGpus> hosts = hosts_with({8, 8, 3});
  hosts[2].model = "another model";
  EXPECT_THAT(blamed(hosts), IsEmpty());
}

TEST(GpuCounts, AHostThatWasGivenFewerGetsOnlyAWarning) {
  std::vector<HostGpus> hosts = hosts_with({8, 8, 7});
  EXPECT_THAT(find_untested_gpus(hosts), IsEmpty());
  hosts[2].allocation = {.installed = 8, .given = 7};
  EXPECT_THAT(blamed(hosts), IsEmpty());
  const std::vector<Finding> warnings = find_untested_gpus(hosts);
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_EQ(reason_of(warnings[0]), Reason::gpus_withheld);
  EXPECT_THAT(warnings[0].hosts, ElementsAre("host2"));
}

TEST(GpuCounts, RanksThatAreEachBoundToOneGpuLeaveNoneUntested) {
  std::vector<HostGpus> hosts = hosts_with({8});
  hosts[0].visible = 1;
  hosts[0].allocation.given = 1;
  EXPECT_THAT(find_untested_gpus(hosts), IsEmpty());
}

}  // namespace
}  // namespace collbench
