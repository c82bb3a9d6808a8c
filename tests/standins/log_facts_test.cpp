// The lines follow the format strings of NCCL 2.18 to 2.30 and of its libfabric plug-in.

#include "collectives/backends/nccl/log_facts.hpp"

#include <gmock/gmock.h>

#include "collectives/core/errors.hpp"

namespace collbench::nccl {
namespace {

Transport transport_of(std::initializer_list<std::string> texts) {
  LogFacts facts;
  for (const std::string& text : texts) facts.read("node1:71:94 [0] NCCL INFO " + text);
  return facts.transport();
}

TEST(NcclLog, WhatIsOnlyAvailableIsNoTransport) {
  EXPECT_EQ(transport_of({"Using network Socket", "NET/Socket : Using [0]eth0:192.0.2.1<0>",
                          "NVLS multicast support is available on dev 0",
                          "MNNVL busId 0x801000 fabric UUID 1.2 cliqueId 0x7ffe state 3",
                          "Channel 00/16 :    0   1   2   3"}),
            Transport());
}

TEST(NcclLog, NetworkConnectionsAreCounted) {
  EXPECT_EQ(transport_of({"Channel 00/0 : 7[7] -> 8[0] [send] via NET/IB/3(6)/GDRDMA(PCI)/Shared",
                          "Channel 01/0 : 8[1b000] -> 7[db000] [receive] via NET/IB/3"}),
            (Transport{.networks = {"IB"}, .network_connections = 2, .gpu_direct_connections = 1}));
  EXPECT_TRUE(transport_of({"Channel 00/0 : 7[7] -> 8[0] [send] via NET/Socket/0"}).sockets);
}

TEST(NcclLog, LibfabricIsTcpOnlyOnThatProvider) {
  const std::string connection = "Channel 00/0 : 7[7] -> 8[0] [send] via NET/AWS Libfabric/0";
  EXPECT_FALSE(
      transport_of({"NET/OFI Selected Provider is efa (found 4 nics)", connection}).sockets);
  EXPECT_TRUE(transport_of({"NET/OFI Selected provider is tcp, fabric is x", connection}).sockets);
}

TEST(NcclLog, PathsWithoutANetwork) {
  EXPECT_EQ(transport_of({"Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read"}),
            Transport{.peer_to_peer = true});
  EXPECT_EQ(transport_of({"Channel 00 : 0[0] -> 1[1] via SHM/direct/direct"}),
            Transport{.shared_memory = true});
  EXPECT_EQ(transport_of({"Channel 00/0 : 3[3] -> 4[0] via P2P/MNNVL",
                          "NVLS comm 0x5 headRank 0 nHeads 4 buffSize 1048576"}),
            (Transport{.peer_to_peer = true, .nvls = true, .multi_node_nvlink = true}));
}

TEST(NcclLog, OnlyAWarningOfAFullDevShmIsALimit) {
  LogFacts facts;
  facts.read("n:1:2 [0] NCCL INFO fallocate: Failed to extend /dev/shm/nccl-a to 4096 bytes");
  facts.read("n:1:2 [0] shmutils.cc:9 NCCL WARN Error while attaching to /dev/shm/nccl-a");
  EXPECT_NO_THROW(facts.throw_if_limit_reached());
  facts.read(
      "n:1:2 [0] shmutils.cc:9 NCCL WARN Error: failed to extend /dev/shm/nccl-a to 9 bytes");
  EXPECT_THROW(facts.throw_if_limit_reached(), LimitReached);
}

}  // namespace
}  // namespace collbench::nccl
