#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>

#include "collectives/inventory/counter_checks.hpp"
#include "collectives/inventory/facts.hpp"
#include "collectives/inventory/limits.hpp"
#include "collectives/inventory/variables.hpp"
#include "support/findings.hpp"
#include "support/scratch_folder.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;

constexpr const char* kPort = "sys/class/infiniband/mlx5_0/ports/1/";

class FakeHost : public testing::Test {
 protected:
  FakeHost() {
    put("proc/sys/kernel/osrelease", "6.1.0");
    put("proc/self/status", "Name:\tx\nCpus_allowed:\tff\nCpus_allowed_list:\t0-3,8");
    put("proc/self/limits", "Max locked memory         65536     unlimited    bytes");
    put("proc/meminfo", "MemTotal:       16777216 kB");
    put("sys/class/net/eth0/operstate", "up");
    put("sys/class/net/eth0/mtu", "9000");
    put("sys/class/net/eth0/speed", "-1");
    put("sys/class/net/veth12ab/mtu", "1500");
    put("sys/module/nvidia/version", "550.54");
    put("usr/lib/libnccl-net.so", "1234");
    put_port("state", "4: ACTIVE");
    put_port("rate", "400 Gb/sec (4X NDR)");
    put_port("counters/symbol_error", "7");
  }

  void put(const std::string& path, const std::string& text) { scratch_.write(path, text + "\n"); }
  void put_port(const std::string& path, const std::string& text) { put(kPort + path, text); }
  std::vector<Finding> check_since(const Counters& before) {
    return check_counters(std::vector<HostCounters>{{"node1", before, read_counters(root_)}});
  }

  ScratchFolder scratch_;
  fs::path root_ = scratch_.path();
};

TEST_F(FakeHost, FactsComeFromProcAndSys) {
  const Properties facts = collect_host_facts(root_);
  EXPECT_THAT(facts,
              IsSupersetOf(Properties{{"kernel", "6.1.0"},
                                      {"cpu.allowed", "5"},
                                      {"memlock", "64 KiB"},
                                      {"memory", "16 GiB"},
                                      {"module.nvidia", "550.54"},
                                      {"net.eth0.mtu", "9000"},
                                      {"ib.ports", "1"},
                                      {"ib.mlx5_0:1.state", "ACTIVE"},
                                      {"ib.mlx5_0:1.rate", "400 Gb/sec (4X NDR)"},
                                      {"plugin.libnccl-net.so", "libnccl-net.so of 5 bytes"}}));
  EXPECT_THAT(facts, Not(Contains(Key("net.eth0.speed"))));
  EXPECT_THAT(facts, Not(Contains(Key("net.veth12ab.mtu"))));
  EXPECT_THAT(read_counters(root_ / "missing"), IsEmpty());
}

/// The environment is empty for the test, as the real host's may tune NCCL.
class FakeEnvironment : public FakeHost {
 protected:
  FakeEnvironment() {
    for (char* const* entry = environ; *entry != nullptr; ++entry) saved_.emplace_back(*entry);
    clearenv();
  }
  ~FakeEnvironment() override {
    clearenv();
    for (const std::string& entry : saved_) {
      const std::size_t equals = entry.find('=');
      set(entry.substr(0, equals), entry.substr(equals + 1));
    }
  }

  static void set(const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), 1);
  }

 private:
  std::vector<std::string> saved_;
};

TEST_F(FakeEnvironment, VariablesIncludeNcclFilesAndNoSecrets) {
  set("NCCL_ALGO", "Ring");
  set("NCCL_CONF_FILE", "/my.conf");
  set("NCCL_IB_PKEY", "1");
  for (const char* name :
       {"NCCL_API_TOKEN", "FI_Auth_Key", "UNRELATED", "OMPI_MCA_orte_precondition_transports"}) {
    set(name, "hidden");
  }
  set("UCX_PROXY", "http://user:hidden@proxy");
  put("my.conf", "\xEF\xBB\xBFNCCL_PROTO=LL\r\n#NCCL_NET=IB\r\nNCCL_ALGO=Tree\r");
  put("etc/nccl.conf", "NCCL_PROTO=Simple\nNCCL_DEBUG=WARN");

  const Properties variables = collective_variables(root_);
  EXPECT_THAT(variables, IsSupersetOf(Properties{{"NCCL_IB_PKEY", "1"}, {"NCCL_DEBUG", "WARN"}}));
  for (const auto& [name, value] : variables) EXPECT_THAT(value, Not(HasSubstr("hidden"))) << name;
  EXPECT_THAT(variables, IsSupersetOf(Properties{{"NCCL_ALGO", "Ring"}, {"NCCL_PROTO", "LL"}}));
}

TEST_F(FakeEnvironment, VariablesThatChangeNoTransferAreNotCompared) {
  const Properties compared{{"NCCL_IB_HCA", "1"}, {"UCX_NET_DEVICES", "1"}, {"OMPI_MCA_pml", "1"}};
  for (const auto& [name, value] : compared) set(name, value);
  for (const char* name : {"NCCL_DEBUG", "NCCL_DEBUG_FILE", "NCCL_HOME", "UCX_LOG_LEVEL",
                           "CUDA_VISIBLE_DEVICES", "OMPI_MCA_mpi_oversubscribe"}) {
    set(name, "1");
  }
  EXPECT_EQ(variables_to_compare(root_), compared);
}

TEST_F(FakeHost, OnlyErrorsThatRoseAreReported) {
  const Counters before = read_counters(root_);
  EXPECT_THAT(check_since(before), IsEmpty());
  put_port("counters/symbol_error", "0");
  EXPECT_THAT(check_since(before), IsEmpty());
  put_port("counters/symbol_error", "10");
  EXPECT_THAT(
      check_since(before).at(0),
      testing::AllOf(has_evidence("counters", std::vector<std::string>{"mlx5_0:1 symbol_error"}),
                     has_evidence("rises", std::vector{3})));
}

TEST_F(FakeHost, TheMemlockLimitIsLowUnlessItIsLargeOrIgnored) {
  EXPECT_EQ(low_memlock_bytes(root_), 65536U);
  put("proc/self/status", "CapEff:\t0000000000004000");
  put("proc/self/uid_map", "         0     100000      65536");
  EXPECT_EQ(low_memlock_bytes(root_), 65536U);
  put("proc/self/uid_map", "         0          0 4294967295");
  EXPECT_EQ(low_memlock_bytes(root_), std::nullopt);

  put("proc/self/status", "CapEff:\t0000000000000000");
  for (const std::string limit : {"unlimited", "68719476736"}) {
    put("proc/self/limits", "Max locked memory         " + limit + "     unlimited    bytes");
    EXPECT_EQ(low_memlock_bytes(root_), std::nullopt);
  }
}

}  // namespace
}  // namespace collbench
