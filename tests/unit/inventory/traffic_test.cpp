#include "collectives/inventory/traffic.hpp"

#include <gmock/gmock.h>

#include "support/scratch_folder.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::Field;

class Traffic : public testing::Test {
 protected:
  void set_port(const std::string& name, std::uint64_t words, int sequence_errors) {
    const std::string device = "sys/class/infiniband/" + name;
    root_.write(device + "/node_guid", "e09d:7303:007a:4bd8\n");
    root_.write(device + "/ports/1/counters/port_xmit_data", std::to_string(words));
    root_.write(device + "/ports/1/hw_counters/packet_seq_err", std::to_string(sequence_errors));
  }

  void set_interface(std::uint64_t bytes, int retransmissions) {
    root_.write("sys/class/net/eth0/statistics/tx_bytes", std::to_string(bytes));
    root_.write("sys/class/net/eth0/device/vendor", "");
    root_.write("proc/net/snmp", "Ip: RetransSegs\nIp: 9\nTcp: OutSegs RetransSegs\nTcp: 5 " +
                                     std::to_string(retransmissions) + "\n");
  }

  ScratchFolder root_;
};

TEST_F(Traffic, AnRdmaPortIsNamedByItsCounterBeforeItsInterface) {
  set_port("mlx5_0", 0, 0);
  set_port("mlx5_1", 0, 4);
  set_interface(0, 0);
  const auto before = network_adapters(root_.path());
  const TransferCounters earlier = read_transfer_counters(std::span(before).first(2), root_.path());
  set_port("mlx5_0", 1000, 0);
  set_port("mlx5_1", kMiB / 4, 7);
  set_interface(kMiB, 50);
  const auto used = adapters_that_sent(before, network_adapters(root_.path()), kMiB);
  ASSERT_THAT(used, ElementsAre(Field(&NetworkAdapter::name, "mlx5_1")));
  EXPECT_EQ(used[0].guid, "e09d7303007a4bd8");
  EXPECT_EQ((read_transfer_counters(used, root_.path()) - earlier).retransmissions, 3U);
}

TEST_F(Traffic, AnInterfaceHasTheRetransmissionsOfTcpAndThreadsTheirWaits) {
  set_interface(0, 2);
  root_.write("proc/self/task/1/schedstat", "900 30 4\n");
  root_.write("proc/self/task/2/schedstat", "900 12 4\n");
  const TransferCounters counters =
      read_transfer_counters(network_adapters(root_.path()), root_.path());
  EXPECT_EQ(counters.retransmissions, 2U);
  EXPECT_EQ(counters.cpu_wait_ns, 42U);
  EXPECT_EQ(counters.link_errors, std::nullopt);
}

}  // namespace
}  // namespace collbench
