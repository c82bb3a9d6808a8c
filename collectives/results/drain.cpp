#include "collectives/results/drain.hpp"

#include <set>

#include "collectives/core/host_list.hpp"

namespace collbench {
namespace {

std::vector<std::string> with_hosts_of(const Report& report, bool (*blames)(const Finding&),
                                       const std::vector<std::string>& others) {
  std::set<std::string, decltype(&host_order)> hosts(others.begin(), others.end(), host_order);
  for (const Finding& finding : report.findings) {
    if (blames(finding)) hosts.insert(finding.hosts.begin(), finding.hosts.end());
  }
  return {hosts.begin(), hosts.end()};
}

}  // namespace

bool is_hardware_fault(const Finding& finding) {
  return finding.severity == Severity::error &&
         (finding.kind == FindingKind::lost_gpus || finding.kind == FindingKind::gpu_fault ||
          finding.kind == FindingKind::adapter_fault ||
          finding.kind == FindingKind::degraded_hardware);
}

bool blames_its_hosts(const Finding& finding) {
  if (finding.severity != Severity::error || finding.hosts.empty()) return false;
  if (is_hardware_fault(finding) || finding.kind == FindingKind::below_expectation ||
      finding.kind == FindingKind::below_ceiling) {
    return true;
  }
  // Several hosts that fail together are more likely victims of one cause.
  return finding.hosts.size() == 1 &&
         (finding.kind == FindingKind::wrong_data || finding.kind == FindingKind::hang ||
          finding.kind == FindingKind::lost_rank);
}

std::vector<std::string> hosts_to_drain(const Report& report) {
  if (report.diagnosis) return report.diagnosis->drain;
  if (report.postmortem) return report.postmortem->drain;
  // A diagnosis that never began has tested nothing.
  if (report.run.command == "diagnose") return {};
  return with_hosts_of(report, blames_its_hosts, {});
}

void drain_faulty_hardware(Report& report) {
  if (!report.diagnosis) return;
  report.diagnosis->drain = with_hosts_of(report, is_hardware_fault, report.diagnosis->drain);
}

}  // namespace collbench
