// Rank 0's CPU time for each case of a sweep in a large job.
//
//   control_cases [RANKS [RANKS_PER_RELAY]]
//
// This process is rank 0, and runs the real sweep: its sockets, instructions, decoding, results and
// growing report. A child process simulates the other ranks, over one loopback connection each. The
// time is user and system time, of all threads. Left out are the library's own calls, and printing
// and saving the report. Heartbeats cost by the second and not by the case, so they are timed
// apart.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <ctime>
#include <random>

#include "collectives/backends/cpu/cpu_backend.hpp"
#include "collectives/control/network.hpp"
#include "collectives/control/relay_routes.hpp"
#include "collectives/job/sweep.hpp"
#include "collectives/measure/instructions.hpp"
#include "collectives/workloads/collectives.hpp"
#include "control_simulated_ranks.hpp"

namespace collbench {
namespace {

constexpr const char* kToken = "benchmark";
constexpr std::array kLayouts{"world", "node", "rail"};
constexpr int kHeartbeatSeconds = 5;

/// How many of a case's first samples alternate between fast and slow. With 0, the case ends after
/// 10 samples. With 80 it takes 160, which is more than the default time budget allows.
constexpr std::array<std::uint64_t, 2> kNoisySamples{0, 80};

Cluster cluster_of(int ranks) {
  Cluster cluster{.host_of_rank = std::vector<int>(std::size_t(ranks)),
                  .backend = {.broadcast_writes_root = false}};
  for (int rank = 0; int& host : cluster.host_of_rank) {
    host = rank++ / SimulatedRanks::kRanksPerHost;
  }
  return cluster;
}

/// Rank 0 is the root of these broadcasts, so it passes its checks with no library. The budget is
/// long, so that the number of samples does not depend on the machine's load.
Plan plan_of(const char* layout, const Cluster& cluster) {
  return make_plan({.collectives = {&row_named(all_collectives(), "collective", "broadcast")},
                    .types = {DataType::float32},
                    .sizes = parse_sizes("8:80:+8"),
                    .layouts = {parse_layout(layout)},
                    .placements = {false},
                    .roots = {0},
                    .budget = std::chrono::hours(1)},
                   cluster);
}

// The other ranks.

void simulate_case(SimulatedRanks& ranks, std::uint64_t noisy_samples) {
  std::minstd_rand random;
  std::uint64_t samples = 0;
  Instruction next = ranks.exchange<Instruction>([](int) { return std::vector<Support>(1); });
  while (next.kind != Instruction::Kind::stop) {
    const Instruction given = next;
    const bool is_checked = given.kind != Instruction::Kind::warm_up;
    const std::uint64_t call_ns = given.kind == Instruction::Kind::first_call ? 300'000 : 50'000;
    next = ranks.exchange<Instruction>([&](int) {
      Readings readings{.calls_per_sample = given.calls, .checked_calls = is_checked ? 1U : 0U};
      readings.samples_ns.reserve(given.samples);
      for (std::uint64_t sample = samples; sample < samples + given.samples; ++sample) {
        const std::uint64_t slowdown = sample < noisy_samples && sample % 2 == 1 ? 2 : 1;
        readings.samples_ns.push_back(given.calls * (slowdown * call_ns + random() % 200));
      }
      if (is_checked) readings.inspection = {.call = samples, .output_is_shared = true};
      return WorkloadReadings{{readings}};
    });
    if (given.kind == Instruction::Kind::sample) samples += given.samples;
  }
}

[[noreturn]] void simulate_other_ranks(int world_size, int port_pipe) {
  std::uint16_t port = 0;
  if (read(port_pipe, &port, sizeof port) != sizeof port) _exit(1);
  SimulatedRanks ranks(world_size, port, kToken);
  for (const std::uint64_t noisy_samples : kNoisySamples) {
    for (const char* layout : kLayouts) {
      ranks.exchange<double>([](int) { return 1.0; });  // the layout's setup time
      for (auto left = plan_of(layout, cluster_of(world_size)).cases.size(); left > 0; --left) {
        simulate_case(ranks, noisy_samples);
      }
    }
  }
  for (int second = 0; second < kHeartbeatSeconds; ++second) {
    ranks.send_heartbeats({Phase::calling,
                           "all_reduce/sum/float32/1048576/out/world",
                           {{"world", 1000, 1000, 1000}},
                           1000});
  }
  ranks.exchange<bool>([](int) { return true; });
  _exit(0);
}

// Rank 0.

class SilentCommunicator final : public Communicator {
 public:
  explicit SilentCommunicator(int size) : size_(size) {}

  int rank() const override { return 0; }
  int size() const override { return size_; }
  void all_reduce(Queue&, In, Out, std::size_t, DataType, ReduceOp) override {}
  void reduce(Queue&, In, Out, std::size_t, DataType, ReduceOp, int) override {}
  void broadcast(Queue&, In, Out, std::size_t, DataType, int) override {}
  void reduce_scatter(Queue&, In, Out, std::size_t, DataType, ReduceOp) override {}
  void all_gather(Queue&, In, Out, std::size_t, DataType) override {}
  void gather(Queue&, In, Out, std::size_t, DataType, int) override {}
  void scatter(Queue&, In, Out, std::size_t, DataType, int) override {}
  void all_to_all(Queue&, In, Out, std::size_t, DataType) override {}
  void all_gather_varlen(Queue&, In, Out, Counts, DataType) override {}
  void all_to_all_varlen(Queue&, In, Counts, Out, Counts, DataType) override {}
  void send_recv(Queue&, In, int, Out, int, std::size_t, DataType) override {}
  void send(Queue&, In, std::size_t, DataType, int) override {}
  void receive(Queue&, Out, std::size_t, DataType, int) override {}
  void barrier(Queue&) override {}

 private:
  int size_;
};

class SilentBackend final : public CpuBackend {
 public:
  using CpuBackend::CpuBackend;

  Support support(const Request&) const override { return {}; }
  Communicator& communicator(const std::vector<int>& ranks, std::uint32_t) override {
    return keep(std::make_unique<SilentCommunicator>(int(ranks.size())));
  }
  std::unique_ptr<Link> link(int, std::uint32_t, Deadline) override { return nullptr; }
  void finish() override {}
};

class NoOutputs final : public FileSink, public StreamSink {
 public:
  void claim(const Report&) override {}
  void restore() override {}
  WriteErrors write(const Report&) override { return {}; }
  WriteErrors write_early_end(const Report&) override { return {}; }
  WriteErrors write_pipes(const Report&) override { return {}; }
  std::optional<Report> read_leader_report() override { return std::nullopt; }
  std::string encode(const Report&) const override { return {}; }
  Report decode(const std::string&) const override { return {}; }
  void open(const Report&) override {}
  void update(const Report&) override {}
  void repeat_row(const Report&, std::size_t) override {}
  void finish(const Report&, bool) override {}
  void show(const std::string&) override {}
  void notice(const std::string&) override {}
  void tell_errors(std::span<const Finding>) override {}
};

double cpu_ms() { return 1e3 * double(std::clock()) / CLOCKS_PER_SEC; }

void time_sweep(Job& job, const char* layout) {
  const Plan plan = plan_of(layout, job.cluster);
  job.edit_report([&](Report& report) { report.layouts = plan.layouts; });
  const double before_ms = cpu_ms();
  measure_plan(job, plan, {});
  const double each_ms = (cpu_ms() - before_ms) / double(plan.cases.size());
  job.edit_report([&](const Report& report) {
    const Result& last = report.results.back();
    if (last.status != ResultStatus::passed) throw std::runtime_error("a case did not pass");
    fmt::print("  {:<5} {:>5} groups, {:>3} samples: {:6.1f} ms for each case\n", layout,
               last.groups.size(), last.samples.value_or(0), each_ms);
  });
}

void run_rank_0(int world_size, int ranks_per_relay, int port_pipe) {
  const auto give_up = [](const EarlyEnd&) {
    std::fputs("The simulated ranks were lost. `ulimit -Hn` must be above RANKS.\n", stderr);
    _exit(1);
  };
  Session session({.world_size = world_size,
                   .host = "node0",
                   .timeouts = {.progress = std::chrono::hours(1), .start = Seconds(120)},
                   .ranks_per_relay = ranks_per_relay},
                  {[](const auto&) {}, give_up, [](const auto&) {}, [] {}, [] {}});
  session.start();
  session.join({.loopback_only = true, .token = kToken, .publish = [&](const HubAddress& address) {
                  if (write(port_pipe, &address.port, sizeof address.port) < 0) _exit(1);
                }});

  const JobSettings settings;
  const Cluster cluster = cluster_of(world_size);
  CpuDevice device;
  SilentBackend backend(device, 0);
  CaseRunner runner(session, device, backend, cluster.backend, [](const Measurement&) {});
  NoOutputs outputs;
  LiveReport report({}, outputs, outputs, session);
  Job job{settings, session, device, backend, runner, cluster, &report};
  job.open_report();

  fmt::print("Rank 0's CPU time with {} simulated ranks on {} hosts (target: under 50 ms a case)\n",
             world_size, cluster.host_of_rank.back() + 1);
  for (std::size_t pass = 0; pass < kNoisySamples.size(); ++pass) {
    for (const char* layout : kLayouts) time_sweep(job, layout);
  }
  const double before_ms = cpu_ms();
  session.gather(true);
  fmt::print("  heartbeats, on the control thread: {:.0f} ms for each second\n",
             (cpu_ms() - before_ms) / kHeartbeatSeconds);
}

}  // namespace
}  // namespace collbench

int main(int argc, char** argv) try {
  using namespace collbench;
  const auto number = [&](int index, int otherwise) {
    return argc > index ? int(parse_whole_number(argv[index], 2, kMostRanks)) : otherwise;
  };
  const int ranks = number(1, 16384);
  const int ranks_per_relay = number(2, kRanksPerRelay);
  raise_open_file_limit();
  std::array<int, 2> port_pipe{};
  if (pipe(port_pipe.data()) != 0) return 1;
  const pid_t child = fork();
  close(port_pipe[child == 0 ? 1 : 0]);
  if (child == 0) simulate_other_ranks(ranks, port_pipe[0]);
  run_rank_0(ranks, ranks_per_relay, port_pipe[1]);
  waitpid(child, nullptr, 0);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
