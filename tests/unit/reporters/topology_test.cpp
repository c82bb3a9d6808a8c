#include "reporters/readers/topology/topology.hpp"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "collectives/core/errors.hpp"
#include "collectives/core/host_list.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Names = std::vector<std::string>;

/// "HOST[:ADAPTER][@GUID] LEAF".
Names attachments_in(std::string_view text) {
  Names texts;
  for (const Attachment& one : parse_topology(text, "f").attachments) {
    texts.push_back(one.host + (one.adapter ? ":" + *one.adapter : "") +
                    (one.guid ? "@" + *one.guid : "") + " " + one.leaf.value_or("-"));
  }
  return texts;
}

/// "NAME PARENTS [xUPLINKS]".
Names switches_in(std::string_view text) {
  Names texts;
  for (const Switch& one : parse_topology(text, "f").switches) {
    texts.push_back(one.name);
    for (const std::string& parent : one.parents) texts.back() += " " + parent;
    if (one.uplinks) texts.back() += fmt::format(" x{}", *one.uplinks);
  }
  return texts;
}

std::string error_in(std::string_view text) {
  try {
    parse_topology(text, "f");
  } catch (const UsageError& error) {
    return error.what();
  }
  return "no error";
}

constexpr std::string_view kTree = R"(# two leaves
SwitchName=leaf1 Nodes=n[09-10] LinkSpeed=100  # the first rack
switchname = leaf2 \
  nodes=m1,\
  m2
SwitchName=spine Switches=leaf[1-2]
)";

constexpr std::string_view kBlocks = R"(BlockName=b1 Nodes=n1
BlockName=b2 Nodes=n2
BlockName=b3 Nodes=n3
BlockSizes=1,2,4
)";

// Leaf b has two cables to the spine. The spine has one host, and leaf "idle" has none.
constexpr std::string_view kInfiniBand = R"(ibwarn: [7] a warning from the tool
vendid=0x2c9
switchguid=0xa(a)
Switch	9 "S-000000000000000a"		# "MF0;a:MQM9700/U1" enhanced port 0 lid 1 lmc 0
[1]	"H-00000000000000a1"[1](a1) 		# "n1 mlx5_0" lid 6 4xNDR
[2]	"H-00000000000000A2"[1](a2) 		# "MT4129 ConnectX7   Mellanox Technologies" lid 7 4xNDR
[3]	"S-0000000000000005"[1]		# "MF0;core:MCS8500/S01/U1" lid 3 4xNDR
[9]	"H-00000000000000a9"[1](a9) 		# "Mellanox Technologies Aggregation Node" lid 8 4xNDR

Switch	9 "S-000000000000000b"		# "Quantum Mellanox Technologies" base port 0 lid 2 lmc 0
[1]	"H-00000000000000b1"[1](b1) 		# "n1 mlx5_1" lid 9 4xNDR s=4 w=2 v=4 e=4
[2]	"H-00000000000000b2"[1](b2) 		# "n2 HCA-2" lid 10 4xNDR
[3]	"S-0000000000000005"[2]		# "MF0;core:MCS8500/S01/U1" lid 3 4xNDR
[4]	"S-0000000000000005"[3]		# "MF0;core:MCS8500/S01/U1" lid 3 4xNDR

Switch	9 "S-0000000000000005"		# "MF0;core:MCS8500/S01/U1" base port 0 lid 3 lmc 0
[1]	"S-000000000000000a"[3]		# "MF0;a:MQM9700/U1" lid 1 4xNDR
[4]	"S-000000000000000c"[1]		# "idle" lid 4 4xNDR
[5]	"H-00000000000000c1"[1](c1) 		# "manager mlx5_0" lid 11 4xNDR

Ca	1 "H-00000000000000a1"		# "n1 mlx5_0"
[1](a1) 	"S-000000000000000a"[1]		# lid 6 lmc 0 "MF0;a:MQM9700/U1" lid 1 4xNDR
)";

constexpr std::string_view kPorts =
    R"(CA 6 1 0x00000000000000a1 4x EDR - SW 1 1 0x000000000000000a ( 'n1 HCA-1' - 'sw' )
SW 1 1 0x000000000000000a 4x EDR - CA 6 1 0x00000000000000a1 ( 'sw' - 'n1 HCA-1' )
SW 1 2 0x000000000000000a 4x EDR - SW 2 1 0x000000000000000b ( 'sw' - 'sw' )
SW 1 3 0x000000000000000a 4x ???                                    'sw'
)";

constexpr std::string_view kTable = "Switch;Host name;Adapter\nLeaf 1;n[1-2];eth0\n;;\nl2;n1;\n";

std::string nodes_labelled(const Names& labels) {
  std::string items;
  for (std::size_t node = 0; node < labels.size(); ++node) {
    items += fmt::format(R"({}{{"metadata": {{"name": "n{}", "labels": {{{}}}}}}})",
                         node > 0 ? "," : "", node, labels[node]);
  }
  return R"({"kind": "List", "items": [)" + items + "]}";
}

TEST(HostList, IsExpandedAsSlurmDoes) {
  EXPECT_THAT(expand_host_list("n[08-10,7],login,r[1-2]g[0-1]x", 9),
              ElementsAre("n08", "n09", "n10", "n7", "login", "r1g0x", "r1g1x", "r2g0x", "r2g1x"));
  for (const char* bad : {"n[1-", "n]1[", "n[]", "n[2-1]", "n[a]", "n[1-2-3]", "n[1-10]",
                          "n[1-4]x[1-4]", "n[1-5],m[1-5]", "n[1-99999999999999999999]"}) {
    EXPECT_THROW(expand_host_list(bad, 9), UsageError) << bad;
  }
}

TEST(TopologyConf, GivesATree) {
  EXPECT_THAT(attachments_in(kTree), ElementsAre("n09 leaf1", "n10 leaf1", "m1 leaf2", "m2 leaf2"));
  EXPECT_THAT(switches_in(kTree), ElementsAre("leaf1 spine", "leaf2 spine", "spine"));
  EXPECT_EQ(parse_topology(kTree, "f").source, "f");
}

TEST(TopologyConf, JoinsNeighbouringBlocks) {
  EXPECT_THAT(attachments_in(kBlocks), ElementsAre("n1 b1", "n2 b2", "n3 b3"));
  EXPECT_THAT(switches_in(kBlocks),
              ElementsAre("b1 b[1-2]", "b2 b[1-2]", "b3 b[1-3]", "b[1-2] b[1-3]", "b[1-3]"));
}

TEST(Scontrol, HostsBelongToTheLowestSwitchOrBlock) {
  EXPECT_THAT(attachments_in("SwitchName=l Level=0 LinkSpeed=1 Nodes=n1\n"
                             "SwitchName=s Level=1 LinkSpeed=1 Nodes=n1 Switches=l\n"),
              ElementsAre("n1 l"));
  constexpr std::string_view kShown =
      "BlockName=b1 BlockIndex=0 Nodes=n1 BlockSize=1\n"
      "BlockName=b2 BlockIndex=1 Nodes=n2 BlockSize=1\n"
      "AggregatedBlock=b[1-2] BlockIndex=2 Nodes=n[1-2] BlockSize=2\n";
  EXPECT_THAT(attachments_in(kShown), ElementsAre("n1 b1", "n2 b2"));
  EXPECT_THAT(switches_in(kShown), ElementsAre("b1 b[1-2]", "b2 b[1-2]", "b[1-2]"));
}

TEST(Ibnetdiscover, GivesALeafForEachAdapterAndCountsUplinks) {
  EXPECT_THAT(attachments_in(kInfiniBand),
              ElementsAre("n1:mlx5_0@00000000000000a1 a", "@00000000000000a2 a",
                          "n1:mlx5_1@00000000000000b1 S-000000000000000b",
                          "n2:HCA-2@00000000000000b2 S-000000000000000b",
                          "manager:mlx5_0@00000000000000c1 core/S01"));
  EXPECT_THAT(switches_in(kInfiniBand),
              ElementsAre("S-000000000000000b core/S01 x2", "a core/S01 x1", "core/S01",
                          "idle core/S01 x1"));
}

TEST(Ibnetdiscover, ReadsThePortsFormAndKeepsNamesUnique) {
  EXPECT_THAT(attachments_in(kPorts), ElementsAre("n1:HCA-1@00000000000000a1 sw-000000000000000a"));
  EXPECT_THAT(switches_in(kPorts),
              ElementsAre("sw-000000000000000a sw-000000000000000b x1", "sw-000000000000000b"));
}

TEST(Kubernetes, ReadsEachFamilyOfLabelsInItsOrder) {
  const std::vector<std::array<std::string_view, 3>> families{
      {"fabric.topograph.run/", "tier-0", "tier-1"},
      {"network.topology.nvidia.com/", "leaf", "spine"},
      {"network.topology.nvidia.com/", "block", "datacenter"},
      {"topology.k8s.aws/network-node-", "layer-3", "layer-2"},
      {"cloud.google.com/gce-topology-", "subblock", "block"},
      {"oci.oraclecloud.com/rdma.", "local_block_id", "network_block_id"},
      {"accelerator.topograph.run/", "sub-domain", "domain"}};
  for (const auto& [prefix, near, far] : families) {
    const std::string text =
        nodes_labelled({fmt::format(R"("{0}{1}": "l", "{0}{2}": "s", "nvidia.com/gpu.clique": "c")",
                                    prefix, near, far),
                        ""});
    EXPECT_THAT(attachments_in(text), ElementsAre("n0 l")) << prefix;
    EXPECT_THAT(switches_in(text), ElementsAre("l s", "s")) << prefix;
  }
  EXPECT_THAT(attachments_in(nodes_labelled({R"("nvidia.com/gpu.clique": "u.7")"})),
              ElementsAre("n0 u.7"));
}

TEST(Kubernetes, OneValueUnderTwoParentsIsTwoSwitches) {
  EXPECT_THAT(attachments_in(nodes_labelled(
                  {R"("fabric.topograph.run/tier-0": "1", "fabric.topograph.run/tier-1": "a")",
                   R"("fabric.topograph.run/tier-0": "1", "fabric.topograph.run/tier-1": "b")"})),
              ElementsAre("n0 a/1", "n1 b/1"));
}

TEST(HostTable, ReadsAnySeparatorWithOrWithoutAHeading) {
  for (const char* text :
       {"n1 a\nn2   b # spare\n", "n1\ta\nn2\t\tb", "n1, a\n\"n2\",\"b\",\n", "n1;a\r\nn2;b\r\n",
        "\xEF\xBB\xBFhost,switch\nn1,a\nn2,b\n", "Our racks\n\nNode Leaf\nn1 a\nn2 b\n",
        "switch,notes,hostname\na,,n1\nb,\"new, fast\",n2\n"}) {
    EXPECT_THAT(attachments_in(text), ElementsAre("n1 a", "n2 b")) << text;
  }
  EXPECT_THAT(attachments_in("n[1,3],a"), ElementsAre("n1 a", "n3 a"));
  EXPECT_THAT(attachments_in(kTable), ElementsAre("n1:eth0 Leaf 1", "n2:eth0 Leaf 1", "n1 l2"));
}

TEST(BadTopology, NamesTheFileTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "f does not assign any host to a switch"},
      {"# c\nSwitchName=a Nodes=n[1-", "f, line 2: in 'n[1-', a square bracket"},
      {"SwitchName=a Nodes=n[1-999999999]", "more than 1000000 names"},
      {"SwitchName=a Node=n1", "line 1: 'Node=n1' is not a setting"},
      {"SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2", "line 2: 'a' is also defined on line 1"},
      {"SwitchName=a Switches=b", "line 1: the switch 'b' is not defined"},
      {"SwitchName=a Switches=b\nSwitchName=b Switches=a", "form a loop"},
      {"BlockName=a Nodes=n1\nBlockSizes=0", "line 2: '0' is not a block size"},
      {"---\n- topology: t\n  tree:\n", "line 2: Slurm's topology.yaml"},
      {"- topology: t", "`scontrol show topology`"},
      {"apiVersion: v1", "-o json"},
      {"n1 a\nn2\n", "line 2: 'n2' is not a host and its switch"},
      {"n1,n2 a\n", "line 1: 'n1,n2 a' is not a host and its switch"},
      {"n1: a\n", "line 1: 'n1:' is not a host name"},
      {"Ca 1 \"H-a1\" # \"n1\"\n[1](a1) \"S-0", "line 2: '[1](a1) \"S-0' is not a complete line"},
      {"{\n\"items\": [}", "line 2"},
      {"{}", "f lists no nodes"},
      {nodes_labelled({""}), "no node in f has a topology label"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(error_in(text), HasSubstr(message));
}

TEST(DamagedTopology, GivesAnErrorOrAFabricWhoseNamesAreAllDefined) {
  const std::string nodes = nodes_labelled({R"("fabric.topograph.run/tier-0": "l")"});
  std::mt19937 random(1);
  int accepted = 0;
  for (const std::string_view sample : {kTree, kBlocks, kInfiniBand, kPorts, kTable, {nodes}}) {
    for (int trial = 0; trial < 300; ++trial) {
      std::string text(sample);
      for (int edit = 0; edit <= trial % 3 && !text.empty(); ++edit) {
        text.replace(random() % text.size(), random() % 6,
                     sample.substr(random() % sample.size(), random() % 4));
      }
      if (trial % 10 == 0) text.resize(random() % text.size());
      if (error_in(text) != "no error") continue;
      ++accepted;
      const Topology topology = parse_topology(text, "f");
      std::set<std::string> names;
      for (const Switch& one : topology.switches) EXPECT_TRUE(names.insert(one.name).second);
      for (const Switch& one : topology.switches) {
        for (const std::string& parent : one.parents) EXPECT_TRUE(names.contains(parent)) << text;
      }
      for (const Attachment& one : topology.attachments) {
        EXPECT_TRUE(names.contains(one.leaf.value_or(""))) << text;
      }
    }
  }
  EXPECT_GT(accepted, 300);
}

}  // namespace
}  // namespace collbench
