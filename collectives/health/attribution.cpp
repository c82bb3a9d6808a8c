#include "collectives/health/attribution.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/health/settings.hpp"
#include "collectives/inventory/hardware_checks.hpp"
#include "collectives/results/finding_wording.hpp"

namespace collbench {
namespace {

double figure_in(const Finding& finding, std::string_view name) {
  // JSON does not tell 10 from 10.0.
  return evidence_as<double>(finding.evidence, name) +
         double(evidence_as<std::int64_t>(finding.evidence, name));
}

/// In a call, and for long enough. A slow start is no hang.
bool is_sure_hang(const Finding& error) {
  return error.kind == FindingKind::hang && error.case_id &&
         Seconds(figure_in(error, "timeout_s")) >= kSureHang;
}

/// NCCL's variables can make a healthy host as slow as they like.
bool is_restricted(const Properties& variables) {
  constexpr std::array kLimits{"NCCL_ALGO",      "NCCL_PROTO",       "NCCL_P2P_DISABLE",
                               "NCCL_P2P_LEVEL", "NCCL_MAX_CTAS",    "NCCL_MAX_NCHANNELS",
                               "NCCL_NTHREADS",  "NCCL_BUFFSIZE",    "NCCL_GRAPH_FILE",
                               "NCCL_TOPO_FILE", "NCCL_TUNER_PLUGIN"};
  return std::ranges::any_of(kLimits, [&](const char* name) { return variables.contains(name); });
}

/// Whether a healthy host is known to be able to meet the rule that this run missed.
bool is_fair_rule(const Finding& missed, const Report& run, bool on_all_gpus) {
  // A figure in GB/s is meant for the whole host, while a share follows the GPUs that were tested.
  const bool fits_the_gpus = on_all_gpus || figure_in(missed, "expected_share") > 0;
  return fits_the_gpus && !is_restricted(run.run.variables) &&
         std::ranges::any_of(run.ceilings, [&](const SweepCeiling& sweep) {
           return figure_in(missed, "expected_gbytes_s") <= sweep.ceiling.gbytes_s;
         });
}

bool is_hosts_fault(const Finding& error, const Report& run, bool on_all_gpus) {
  if (error.kind == FindingKind::wrong_data) return true;
  if (reason_of(error) == Reason::below_expected_bandwidth) {
    return is_fair_rule(error, run, on_all_gpus);
  }
  // CPU ranks also stall when a job keeps the CPUs busy.
  if (run.ranks.empty() || !run.ranks.front().gpu) return false;
  // A bad setting fails every rank's call, and a bad GPU only some.
  const auto reporters = evidence_as<EvidenceValue::Numbers>(error.evidence, "reporting_ranks");
  const bool failed_on_some = reason_of(error) == Reason::call_failed && error.case_id &&
                              !reporters.empty() && reporters.size() < run.ranks.size();
  return failed_on_some || is_sure_hang(error);
}

/// PCIe alone can be far under its ceiling on a healthy host, as between two CPU sockets.
bool is_slow_nvlink(const Finding& finding) {
  return reason_of(finding) == Reason::below_ceiling &&
         evidence_as<bool>(finding.evidence, "over_nvlink");
}

/// Whether NVLink joins some of the run's GPUs, and NCCL went through the host's memory instead.
bool left_nvlink_unused(const Report& run, const HostInfo& host) {
  if (!host.transport || host.transport->peer_to_peer || !host.transport->shared_memory) {
    return false;
  }
  const auto has_rank = [&](const std::string& address) {
    return std::ranges::count(run.ranks, address, &RankInfo::pci_address) > 0;
  };
  return std::ranges::any_of(host.hardware.gpus, [&](const GpuState& gpu) {
    return has_rank(gpu.pci.address) &&
           (gpu.nvlinks.to_switch || std::ranges::any_of(gpu.nvlinks.peers, has_rank));
  });
}

Finding nvlink_unused(const Properties& variables) {
  std::string why = "NCCL fell back to shared memory.";
  for (const char* name : {"NCCL_P2P_LEVEL", "NCCL_P2P_DISABLE"}) {
    const auto set = variables.find(name);
    if (set != variables.end()) {
      why = fmt::format("NCCL used shared memory, with {}={}.", name, set->second);
    }
  }
  return not_tested("NVLink", why, Severity::warning);
}

const Finding* first_error(const Report& run) {
  const auto error = std::ranges::find_if(run.findings, [](const Finding& finding) {
    return finding.severity == Severity::error && !is_about_hardware(finding);
  });
  return error == run.findings.end() ? nullptr : &*error;
}

bool used_rdma(const Report& run) {
  return !run.hosts.empty() && run.hosts[0].transport && !run.hosts[0].transport->sockets &&
         run.hosts[0].transport->network_connections > 0;
}

bool passed_over_rdma(const AdapterRun& run) {
  return first_error(run.report) == nullptr && used_rdma(run.report);
}

Finding adapter_failure(const AdapterRun& run, const Finding& error, bool others_passed,
                        const std::string& host) {
  const bool is_wrong = error.kind == FindingKind::wrong_data;
  const bool broke = reason_of(error) == Reason::call_failed || is_sure_hang(error);
  // If all of them fail, the settings are the likelier cause.
  if (!is_wrong && !(broke && others_passed)) {
    return not_tested(run.adapter, message_of(error), Severity::warning);
  }
  Finding finding = make_finding(is_wrong ? Reason::adapter_corrupts : Reason::adapter_failed,
                                 {{"part", run.adapter}, {"error", message_of(error)}}, {}, {host});
  finding.subject = {SubjectType::adapter, run.adapter};
  if (!is_wrong && !run.serves_a_gpu) finding.severity = Severity::warning;
  return finding;
}

}  // namespace

void add_all_reduce(Report& report, Report run, bool on_all_gpus) {
  HostInfo& host = report.hosts.front();
  if (!run.hosts.empty()) {
    host.transport = run.hosts.front().transport;
    add_readings_under_load(host.hardware, run.hosts.front().hardware);
  }
  if (left_nvlink_unused(run, host)) report.findings.push_back(nvlink_unused(run.run.variables));
  for (Finding& finding : run.findings) {
    // The host's own readings cover all its GPUs, and outlast a run that dies.
    if (is_about_hardware(finding) || finding.kind == FindingKind::lost_gpus) continue;
    finding.evidence.erase("likely_causes");
    if (is_slow_nvlink(finding) && !is_restricted(run.run.variables)) {
      finding.severity = Severity::error;
      finding.hosts = {host.name};
    } else if (finding.severity == Severity::error) {
      finding.hosts.assign(is_hosts_fault(finding, run, on_all_gpus) ? 1 : 0, host.name);
    } else if (finding.kind != FindingKind::below_ceiling &&
               reason_of(finding) != Reason::error_counters_rose) {
      finding.severity = Severity::note;  // it is about how the test was started
    }
    report.findings.push_back(std::move(finding));
  }
  report.run.world_size = run.run.world_size;
  report.ranks = std::move(run.ranks);
  report.layouts = std::move(run.layouts);
  report.results = std::move(run.results);
  report.ceilings = std::move(run.ceilings);
  append(report.expectations, std::move(run.expectations));
}

void add_adapter_runs(Report& report, std::span<const AdapterRun> runs) {
  const bool some_passed = std::ranges::any_of(runs, passed_over_rdma);
  for (const AdapterRun& run : runs) {
    if (const Finding* error = first_error(run.report)) {
      report.findings.push_back(adapter_failure(run, *error, some_passed, report.hosts[0].name));
    } else if (!used_rdma(run.report)) {
      report.findings.push_back(not_tested(
          run.adapter, "NCCL did not use this adapter. Check libibverbs and /dev/infiniband.",
          Severity::warning));
    }
    if (!passed_over_rdma(run)) continue;
    for (Result result : run.report.results) {
      result.key.layout = "adapter:" + run.adapter;
      result.case_id = case_id(result.key);
      // Two ranks took turns on one GPU, so the speed is not the adapter's.
      result.algbw_gbytes_s = result.busbw_gbytes_s = std::nullopt;
      result.groups.clear();
      report.results.push_back(std::move(result));
    }
  }
}

void add_readings_under_load(Hardware& hardware, const Hardware& loaded) {
  for (GpuState& gpu : hardware.gpus) {
    const auto same = std::ranges::find(loaded.gpus, gpu.uuid, &GpuState::uuid);
    if (same == loaded.gpus.end()) continue;
    gpu.pci.generation = same->pci.generation;
    if (same->pci.generation) gpu.pci.width = same->pci.width;  // else it was read when idle
    gpu.throttling = same->throttling;
    gpu.throttled_share = same->throttled_share;
  }
}

Finding not_tested(const std::string& part, const std::string& why, Severity severity) {
  Finding finding = make_finding(Reason::not_tested, {{"error", why}});
  if (!part.empty()) finding.evidence["part"] = part;
  finding.severity = severity;
  return finding;
}

}  // namespace collbench
