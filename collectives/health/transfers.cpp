#include "collectives/health/transfers.hpp"

#include <algorithm>
#include <bit>
#include <deque>
#include <list>

#include "collectives/control/hub_address.hpp"
#include "collectives/core/append.hpp"
#include "collectives/health/attribution.hpp"
#include "collectives/inventory/affinity.hpp"
#include "collectives/inventory/pci.hpp"

namespace collbench {
namespace {

using Words = std::vector<std::string>;

class Run {
 public:
  /// With no `variables`, one process that starts its own ranks; otherwise a rank for each set.
  Run(const HealthSettings& settings, std::string step, const Words& flags,
      const std::vector<Words>& variables, Deadline deadline)
      : settings_(settings), step_(std::move(step)), deadline_(deadline) {
    // So that the ranks report a hang themselves, and say whose it is.
    constexpr Seconds kToReportAHang{3};
    const Seconds timeout =
        std::clamp(Seconds(deadline - Clock::now()) - kToReportAHang, Seconds(1), kSureHang);
    Words command{settings.program,
                  "run",
                  "--format=json",
                  "--iters=5",
                  "--warmup=2",
                  fmt::format("--timeout={:.3f}s", timeout.count()),
                  "--host-name=" + settings.job.host_name};
    append(command, flags);
    if (const std::string& library = settings.job.backend_options.nccl_library; !library.empty()) {
      command.push_back("--nccl-library=" + library);
    }
    if (variables.empty()) processes_.emplace_back(command, Words());
    const std::string job_id = random_token();
    for (std::size_t rank = 0; rank < variables.size(); ++rank) {
      Words own = spawned_rank_variables(int(rank), int(variables.size()), job_id, std::nullopt);
      append(own, variables[rank]);
      processes_.emplace_back(command, own);
    }
  }

  /// Rank 0's; or if it gives none, one that says why.
  Report report() {
    std::vector<std::optional<std::string>> texts;
    texts.reserve(processes_.size());
    for (Subprocess& process : processes_) texts.push_back(process.next_message(deadline_));
    try {
      if (texts.front()) return settings_.decode(*texts.front());
    } catch (const UsageError&) {
      return {.findings = {
                  make_finding(Reason::cannot_run, {{"error", processes_.front().last_error()}})}};
    }
    return {
        .findings = {make_finding(Reason::deadline_passed,
                                  {{"step", step_}, {"timeout_s", settings_.timeout.count()}})}};
  }

 private:
  const HealthSettings& settings_;
  std::string step_;
  Deadline deadline_;
  std::deque<Subprocess> processes_;
};

/// Large enough for the plateau of the fastest links. With nothing to judge its speed by, it only
/// has to check the data.
std::uint64_t all_reduce_bytes(const Hardware& hardware, const BackendProbe& backend,
                               bool has_rule) {
  if (backend.gpus.size() < 2) return has_rule ? 16 * kMiB : kMiB;
  std::uint64_t bytes = has_rule ? kGiB : kMiB;
  for (const GpuState& gpu : hardware.gpus) {
    bytes = std::max(
        {bytes, gpu.nvlinks.active > 0 ? kGiB : 0, gpu.pci.max_generation ? 128 * kMiB : 0});
  }
  const std::uint64_t memory = std::ranges::min(backend.gpus, {}, &Gpu::memory_bytes).memory_bytes;
  return std::min(bytes, std::bit_floor(memory / 16));
}

/// The rank whose GPU is nearest, and which uses the adapter if any does.
const RankInfo& nearest_rank(const Report& report, const Adapter& adapter) {
  const Hardware& hardware = report.hosts.front().hardware;
  return *std::ranges::max_element(report.ranks, {}, [&](const RankInfo& rank) {
    const GpuState* gpu = gpu_of(rank, hardware);
    return std::pair(std::ranges::count(rank.affinity.adapters, adapter.name),
                     gpu != nullptr ? closeness(gpu->pci, adapter.pci) : 0);
  });
}

std::vector<Words> loopback_variables(const Adapter& adapter, const RankInfo& rank) {
  std::vector<Words> ends;
  for (const char* end : {"a", "b"}) {
    ends.push_back({fmt::format("NCCL_HOSTID=collbench-{}", end), "NCCL_IB_HCA==" + adapter.name,
                    "NCCL_MNNVL_ENABLE=0", "CUDA_VISIBLE_DEVICES=" + rank.gpu_uuid.value_or("")});
  }
  return ends;
}

}  // namespace

void test_all_reduce(Report& report, const HealthSettings& settings, const BackendProbe& backend,
                     Deadline deadline) {
  const std::vector<Expectation>& rules = settings.job.expectations;
  const std::uint64_t bytes =
      all_reduce_bytes(report.hosts.front().hardware, backend, !rules.empty());
  Words flags{"--backend=" + backend.facts.backend, "--collectives=all_reduce",
              fmt::format("--sizes=4K,{}", bytes)};
  for (const Expectation& rule : rules) {
    flags.push_back("--expect-busbw=all_reduce" + rule.rule.substr(rule.rule.find('=')));
  }
  Run run(settings, "the all_reduce", flags, std::vector<Words>(backend.gpus.size()), deadline);
  const std::size_t installed = std::max(report.hosts.front().hardware.gpus.size(),
                                         std::size_t(backend.facts.allocation.installed));
  add_all_reduce(report, run.report(), backend.gpus.size() >= installed);
}

void test_adapters(Report& report, const HealthSettings& settings, Deadline deadline) {
  const Hardware& hardware = report.hosts.front().hardware;
  std::list<Run> runs;
  std::vector<AdapterRun> outcomes;
  for (const std::string& name :
       adapters_for_rdma_library(hardware.adapters, report.run.variables)) {
    const Adapter& adapter = *adapter_named(name, hardware);
    if (!adapter.rdma) continue;
    if (adapter.link_layer != "InfiniBand" && adapter.link_layer != "Ethernet") {
      report.findings.push_back(not_tested(
          name, "NCCL cannot select a single adapter of this type, such as EFA.", Severity::note));
      continue;
    }
    const RankInfo& rank = nearest_rank(report, adapter);
    runs.emplace_back(settings, "its transfer",
                      Words{"--backend=" + report.run.backend.value_or(""),
                            "--collectives=send_recv", "--sizes=1M"},
                      loopback_variables(adapter, rank), deadline);
    outcomes.push_back({name, std::ranges::count(rank.affinity.adapters, name) > 0});
  }
  for (auto outcome = outcomes.begin(); Run & run : runs) (outcome++)->report = run.report();
  add_adapter_runs(report, outcomes);
}

}  // namespace collbench
