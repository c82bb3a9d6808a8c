#include "collectives/inventory/transport_checks.hpp"

#include <gmock/gmock.h>

#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<HostInfo> three_hosts(const Transport& transport) {
  const Properties facts{{"ib.mlx5_0:1.state", "DOWN"}, {"ib.mlx5_1:1.state", "ACTIVE"}};
  return {{"a", facts, transport}, {"b", facts, transport}, {"c", facts, transport}};
}

TEST(Transports, SocketsAreAFallbackOnlyBetweenHostsWithActivePorts) {
  std::vector<HostInfo> hosts = three_hosts({.network_connections = 2, .sockets = true});
  hosts[2].facts["ib.mlx5_1:1.state"] = "DOWN";
  const Finding finding = check_transports(hosts).at(0);
  EXPECT_EQ(finding.kind, FindingKind::transport_fallback);
  EXPECT_THAT(finding.hosts, ElementsAre("a", "b"));
  hosts[1].facts.clear();
  EXPECT_THAT(check_transports(hosts), IsEmpty());
}

TEST(Transports, RdmaAndMultiNodeNvlinkAreNoFallback) {
  EXPECT_THAT(check_transports(three_hosts({.networks = {"IB"}, .network_connections = 2})),
              IsEmpty());
  EXPECT_THAT(check_transports(three_hosts({.multi_node_nvlink = true})), IsEmpty());
}

TEST(Transports, ALogThatShowsNothingIsNoted) {
  EXPECT_THAT(check_transports(three_hosts({})),
              ElementsAre(has_reason(Reason::transport_unknown)));
}

}  // namespace
}  // namespace collbench
