#include "collectives/health/health.hpp"

#include <algorithm>
#include <bit>

#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/health/attribution.hpp"
#include "collectives/health/transfers.hpp"
#include "collectives/health/verdict.hpp"
#include "collectives/inventory/hardware_checks.hpp"
#include "collectives/inventory/sysfs.hpp"
#include "collectives/inventory/variables.hpp"
#include "collectives/results/drain.hpp"

namespace collbench {
namespace {

// Shares of the timeout that are kept for the end.
constexpr double kForLastReading = 0.08;
constexpr double kForReport = 0.02;

/// For this long after a boot, the driver and the fabric manager may still be starting.
constexpr std::uint64_t kBootMinutes = 10;

bool has_just_booted() {
  return read_number("/proc/uptime").value_or(UINT64_MAX) / 60 < kBootMinutes;
}

bool may_be_starting(const Finding& fault) {
  const std::optional<Reason> reason = reason_of(fault);
  return reason == Reason::driver_broken ||
         (reason == Reason::gpu_fabric_not_ready &&
          !evidence_as<bool>(fault.evidence, "has_failed")) ||
         (reason == Reason::too_few_gpus &&
          evidence_as<std::int64_t>(fault.evidence, "found_count") == 0);
}

/// A job on the same GPUs can slow, stall or fail a test, but it cannot change the test's data.
bool may_come_from_a_job(const Finding& fault) {
  return fault.kind == FindingKind::below_ceiling || fault.kind == FindingKind::below_expectation ||
         fault.kind == FindingKind::hang || reason_of(fault) == Reason::adapter_failed;
}

bool is_visible(const GpuState& gpu, const BackendProbe& backend) {
  return std::ranges::count(backend.gpus, gpu.pci.address, &Gpu::pci_address) > 0;
}

class HealthCheck {
 public:
  HealthCheck(const HealthSettings& settings, RunInfo run)
      : settings_(settings), report_{.run = std::move(run), .hosts = {{settings.job.host_name}}} {}

  Report run() && {
    try {
      test();
    } catch (const KnownFailure& failure) {
      append(report_.findings, failure.end.findings);
    }
    // First, as they name the part at fault.
    std::vector<Finding> faults = check_hardware(report_);
    for (Finding& fault : faults) {
      if (reason_of(fault) != Reason::gpu_health_unread) continue;
      fault.severity = Severity::warning;  // the readings are half of this check
      fault.evidence.erase("unread_hosts");
    }
    report_.findings.insert(report_.findings.begin(), faults.begin(), faults.end());
    if (has_just_booted()) {
      excuse(may_be_starting,
             not_tested("", "the host has just booted, and its GPUs are not ready yet.",
                        Severity::error));
    }
    add_likely_causes(report_);
    set_status(report_);
    report_.run.duration_s = Seconds(Clock::now() - started_).count();
    report_.health = health_of(report_);
    return std::move(report_);
  }

 private:
  Hardware& hardware() { return report_.hosts.front().hardware; }

  void test() {
    const Deadline end_of_tests = deadline_in(settings_.timeout * (1 - kForLastReading));
    HostMonitor monitor(settings_.job, deadline_in(settings_.timeout * (1 - kForReport)));
    report_.hosts.front() = monitor.first_reading();
    // A host without GPUs has no use for NVML.
    const std::optional<std::string> nvml_error =
        std::exchange(hardware().nvml_error, std::nullopt);
    const BackendProbe backend = monitor.probe_backend();
    if (backend.uses_gpus) hardware().nvml_error = nvml_error;
    report_.run.backend = backend.facts.backend;
    report_.run.backend_reason = backend.facts.backend_reason;
    report_.run.libraries = backend.facts.versions;
    for (const auto& [library, version] : backend.facts.versions) {
      report_.hosts.front().facts["library." + library] = version;
    }
    report_.run.variables = collective_variables();
    if (const auto& adapters = settings_.expected_adapters) count_adapters(*adapters, backend);
    if (backend.uses_gpus) count_gpus(backend);
    if (auto obstacle = obstacle_to_tests(backend)) return report_.findings.push_back(*obstacle);

    test_all_reduce(report_, settings_, backend, end_of_tests);
    const bool passed = !report_.results.empty() && std::ranges::none_of(report_.results, failed);
    if (backend.uses_gpus && passed) test_adapters(report_, settings_, end_of_tests);
    // A test that outlasts its deadline may still hold its GPUs, and would look like a job.
    const bool tests_have_ended = Clock::now() < end_of_tests;
    keep_last_reading(monitor.last_reading());
    if (const auto busy = busy_gpus(backend); busy && tests_have_ended) {
      excuse(may_come_from_a_job, *busy);
    }
  }

  /// Stops blaming the host for the faults that `cause` may explain, and lists `cause` first.
  void excuse(bool (*is_explained)(const Finding&), const Finding& cause) {
    bool has_excused = false;
    for (Finding& finding : report_.findings) {
      if (!blames_its_hosts(finding) || !is_explained(finding)) continue;
      finding.hosts.clear();
      has_excused = true;
    }
    if (has_excused) report_.findings.insert(report_.findings.begin(), cause);
  }

  std::optional<Finding> busy_gpus(const BackendProbe& backend) {
    std::vector<int> busy;
    for (const GpuState& gpu : hardware().gpus) {
      if (gpu.in_use && is_visible(gpu, backend)) busy.push_back(gpu.index);
    }
    if (busy.empty()) return std::nullopt;
    return make_finding(Reason::gpus_busy, {{"gpus", describe_numbered("GPU", busy)}});
  }

  void count_adapters(int expected, const BackendProbe& backend) {
    HostInfo host = report_.hosts.front();
    // Any port may serve a GPU that this process is not shown.
    if (std::ssize(host.hardware.gpus) < backend.facts.allocation.installed) {
      host.hardware.gpus.clear();
    }
    expect_adapters(report_, expected, host);
  }

  void keep_last_reading(Hardware last) {
    add_readings_under_load(last, hardware());
    last.nvml_error = hardware().nvml_error;
    hardware() = std::move(last);
  }

  void count_gpus(const BackendProbe& backend) {
    const std::vector<GpuState>& gpus = hardware().gpus;
    const GpuAllocation& allocation = backend.facts.allocation;
    auto found = int(std::ranges::count_if(gpus, [](const GpuState& gpu) { return !gpu.lost; }));
    const bool cuda_should_see_all =
        !allocation.given && !backend.gpus.empty() && std::ranges::none_of(gpus, &GpuState::mig);
    if (hardware().nvml_error || cuda_should_see_all) found = backend.facts.visible_gpus;

    int expected = std::max(allocation.installed, int(gpus.size()));
    // Boards with NVSwitch, and their partitions, hold 1, 2, 4, 8 or 16.
    if (std::ranges::any_of(gpus, [](const GpuState& gpu) { return gpu.nvlinks.to_switch; })) {
      expected = int(std::bit_ceil(unsigned(expected)));
    }
    const GpuCount count{report_.hosts.front().name, found, is_limited_to(allocation, found)};
    // A driver that does not start has an error of its own.
    if (settings_.job.expected_gpus || (found > 0 && found < expected && !count.is_limited)) {
      expect_gpus(report_, settings_.job.expected_gpus.value_or(expected), {&count, 1});
    }
  }

  /// Why no data can or should be moved.
  std::optional<Finding> obstacle_to_tests(const BackendProbe& backend) {
    for (const GpuState& gpu : hardware().gpus) {
      if (gpu.mig && (is_visible(gpu, backend) || backend.gpus.empty())) {
        return not_tested("", "NCCL cannot connect GPUs that are in MIG mode.", Severity::error);
      }
    }
    if (const std::optional<RankError>& error = backend.facts.error) {
      const bool is_broken =
          error->reason == Reason::cannot_run && has_lost_its_gpus(backend.facts);
      return make_finding(is_broken ? Reason::driver_broken : Reason::cannot_run,
                          {{"error", error->message}}, {},
                          std::vector(is_broken ? 1 : 0, report_.hosts.front().name));
    }
    if (auto busy = busy_gpus(backend)) return busy;
    const auto is_unusable = [](const Finding& finding) {
      return is_hardware_fault(finding) && finding.kind != FindingKind::degraded_hardware;
    };
    if (std::ranges::any_of(check_hardware(report_), is_unusable)) {
      return not_tested("all_reduce", "a GPU has a fault.", Severity::note);
    }
    return std::nullopt;
  }

  const HealthSettings& settings_;
  Clock::time_point started_ = Clock::now();
  Report report_;
};

}  // namespace

Report check_health(const HealthSettings& settings, RunInfo run) {
  leave_launcher();
  return HealthCheck(settings, std::move(run)).run();
}

}  // namespace collbench
