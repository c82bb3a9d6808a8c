#include "collectives/inventory/hardware_checks.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/inventory/affinity.hpp"
#include "collectives/inventory/host_index.hpp"
#include "collectives/inventory/pci.hpp"
#include "collectives/results/finding_wording.hpp"

namespace collbench {
namespace {

// Healthy links repair a few errors.
constexpr double kMostPcieReplaysAMinute = 80;
constexpr double kMostNvlinkErrorsAMinute = 100;
/// From this share of the time on, a slowdown by the hardware is an error.
constexpr double kLastingThrottleShare = 0.5;

struct XidKind {
  int xid;
  std::string_view meaning;
  Severity severity = Severity::error;
};

/// The errors are those of memory and NVLink, and those for which NVIDIA's Xid catalogue asks for a
/// reset. Any other is a warning. That includes 144 to 150, which are fatal or harmless by a
/// subcode that NVML's event lacks.
constexpr auto kXids = std::to_array<XidKind>({
    {13, "usually an application error", Severity::note},
    {31, "usually an application error", Severity::note},
    {43, "usually an application error", Severity::note},
    {45, "an application was terminated", Severity::note},
    {46, "the GPU stopped processing"},
    {48, "a double-bit ECC error"},
    {62, "a microcontroller halted"},
    {63, "a memory row needs remapping"},
    {64, "row remapping failed"},
    {74, "an NVLink error"},
    {79, "the GPU fell off the bus"},
    {92, "many single-bit ECC errors"},
    {94, "a contained ECC error", Severity::warning},
    {95, "an uncontained ECC error"},
    {109, "a context switch timed out"},
    {110, "a security fault"},
    {119, "the firmware timed out"},
    {120, "a firmware error"},
    {136, "an NVLink failed to train"},
    {140, "an unrecovered ECC error"},
    {143, "the GPU failed to initialize"},
    {155, "an NVLink error"},
    {156, "a part of the GPU needs to be retired"},
    {158, "a fatal timeout"},
});

/// The best links among the parts of one model.
struct Peers {
  std::optional<int> width;
  std::optional<int> generation;
  int nvlinks = 0;

  void add(const PciDevice& pci) {
    width = std::max(width, pci.width);
    generation = std::max(generation, pci.generation);
  }
};

/// A slot that allows less is no fault, so only parts with the same maximum are peers.
using Model = std::tuple<std::string, std::optional<int>, std::optional<int>>;

Model model_of(const GpuState& gpu) {
  return {gpu.name, gpu.pci.max_width, gpu.pci.max_generation};
}
Model model_of(const Adapter& adapter) {
  return {adapter.link_layer.value_or(""), adapter.pci.max_width, adapter.pci.max_generation};
}

std::map<Model, Peers> peers_by_model(const Report& report) {
  std::map<Model, Peers> peers;
  for (const HostInfo& host : report.hosts) {
    for (const GpuState& gpu : host.hardware.gpus) {
      Peers& best = peers[model_of(gpu)];
      best.add(gpu.pci);
      best.nvlinks = std::max(best.nvlinks, gpu.nvlinks.active);
    }
    for (const Adapter& adapter : host.hardware.adapters) peers[model_of(adapter)].add(adapter.pci);
  }
  return peers;
}

/// Makes the findings about one GPU or adapter.
class Part {
 public:
  Part(const HostInfo& host, Subject subject, std::vector<int> ranks, Evidence identity,
       std::vector<Finding>& findings)
      : host_(host),
        subject_(std::move(subject)),
        ranks_(std::move(ranks)),
        identity_(std::move(identity)),
        findings_(findings) {}

  void add(Reason reason, Evidence evidence = {}, std::optional<Severity> severity = {}) const {
    evidence.insert(identity_.begin(), identity_.end());
    Finding& finding =
        findings_.emplace_back(make_finding(reason, std::move(evidence), ranks_, {host_.name}));
    finding.subject = subject_;
    finding.severity = severity.value_or(finding.severity);
  }

  /// `name` is that of the figure in the evidence.
  void check_link(Reason reason, const std::string& name, std::optional<int> own,
                  std::optional<int> most, std::optional<int> of_peers) const {
    if (!own || own >= most) return;
    const bool is_odd = own < of_peers;
    add(reason,
        {{name, own}, {"max_" + name, most}, {"peer_" + name, is_odd ? of_peers : std::nullopt}},
        is_odd ? Severity::error : Severity::warning);
  }

  void check_pcie_link(const PciDevice& pci, const Peers& peers) const {
    // A GPU may narrow its link when idle. Only one that was read under load has a generation.
    check_link(Reason::pcie_narrow, "width", pci.width, pci.max_width,
               pci.generation ? peers.width : std::nullopt);
    check_link(Reason::pcie_slow, "generation", pci.generation, pci.max_generation,
               peers.generation);
  }

  void check_count(Reason reason, const std::string& name, std::optional<std::uint64_t> count,
                   double most_a_minute, std::optional<Severity> severity = {}) const {
    const double watched_s = host_.hardware.watched_s;
    if (double(count.value_or(0)) <= most_a_minute * std::max(watched_s / 60, 1.0)) return;
    add(reason, {{name, count}, {"watched_s", watched_s}}, severity);
  }

 private:
  const HostInfo& host_;
  Subject subject_;
  std::vector<int> ranks_;
  Evidence identity_;
  std::vector<Finding>& findings_;
};

void check_errors(const Part& part, const GpuState& gpu) {
  if (gpu.lost) part.add(Reason::gpu_lost, {{"error", gpu.lost}});
  if (gpu.row_remapping == "failed") part.add(Reason::gpu_remapping_failed);
  if (gpu.uncorrected_ecc_errors > 0U) {
    part.add(Reason::gpu_ecc_errors, {{"error_count", gpu.uncorrected_ecc_errors}});
  }
  if (gpu.row_remapping == "pending") part.add(Reason::gpu_remapping_pending);
  for (const int xid : gpu.xids) {
    const auto* const kind = std::ranges::find(kXids, xid, &XidKind::xid);
    if (kind == kXids.end()) {
      part.add(Reason::gpu_xid, {{"xid", xid}}, Severity::warning);
    } else {
      part.add(Reason::gpu_xid, {{"xid", xid}, {"meaning", kind->meaning}}, kind->severity);
    }
  }
  if (gpu.recovery_action) part.add(Reason::gpu_needs_recovery, {{"action", gpu.recovery_action}});
}

void check_throttling(const Part& part, const GpuState& gpu) {
  if (gpu.throttling.empty()) return;
  const bool by_hardware = std::ranges::any_of(
      gpu.throttling, [](const std::string& cause) { return cause.starts_with("hardware"); });
  part.add(Reason::gpu_throttled,
           {{"throttling", gpu.throttling}, {"throttled_share", gpu.throttled_share}},
           by_hardware && gpu.throttled_share >= kLastingThrottleShare ? Severity::error
                                                                       : Severity::warning);
}

void check_nvlinks(const Part& part, const GpuState& gpu, const Peers& peers, bool has_switch) {
  if (gpu.fabric == "starting" || gpu.fabric == "failed") {
    return part.add(Reason::gpu_fabric_not_ready, {{"has_failed", gpu.fabric == "failed"}});
  }
  if (gpu.fabric == "degraded") part.add(Reason::gpu_fabric_degraded);
  const Nvlinks& links = gpu.nvlinks;
  if (gpu.mig || links.count == 0) return;  // MIG turns the links off
  if (links.active < peers.nvlinks) {
    // Without a switch, the GPUs of a healthy host may be wired in different ways, or not at all.
    part.add(Reason::nvlinks_down, {{"active_links", links.active}, {"peer_links", peers.nvlinks}},
             has_switch ? Severity::error : Severity::warning);
  } else if (has_switch && links.active < links.count) {
    part.add(Reason::nvlinks_down, {{"active_links", links.active}, {"link_count", links.count}},
             Severity::warning);
  }
  part.check_count(Reason::nvlink_errors, "recovery_count", links.recoveries, 0, Severity::error);
  part.check_count(Reason::nvlink_errors, "error_count", links.errors, kMostNvlinkErrorsAMinute);
}

/// The bridges with ACS on at which a PCIe switch would otherwise turn traffic between the two.
std::vector<std::string> acs_between(const PciDevice& gpu, const PciDevice& adapter) {
  constexpr std::ptrdiff_t kDownToASwitch = 3;  // the root complex, its port, and the switch
  const auto fork = std::ranges::mismatch(gpu.bridges, adapter.bridges);
  std::vector<std::string> bridges;
  if (fork.in1 - gpu.bridges.begin() < kDownToASwitch) return bridges;
  for (const auto& [own, other] : {std::pair(&gpu, &adapter), std::pair(&adapter, &gpu)}) {
    for (const std::string& bridge : own->acs_bridges) {
      if (std::ranges::count(other->bridges, bridge) == 0) bridges.push_back(bridge);
    }
  }
  return bridges;
}

class HostCheck {
 public:
  HostCheck(const HostInfo& host, const std::vector<const RankInfo*>& ranks,
            const std::map<Model, Peers>& peers, const Properties& variables,
            std::vector<Finding>& findings)
      : host_(host),
        ranks_(ranks),
        peers_(peers),
        ports_(ports_of_gpus(hardware_, variables)),
        findings_(findings) {}

  void run() const {
    const bool has_switch = std::ranges::any_of(
        hardware_.gpus, [](const GpuState& gpu) { return gpu.nvlinks.to_switch; });
    for (const GpuState& gpu : hardware_.gpus) {
      const Part part = part_of(gpu);
      const Peers& peers = peers_.at(model_of(gpu));
      check_errors(part, gpu);
      if (gpu.lost) continue;
      check_nvlinks(part, gpu, peers, has_switch);
      check_throttling(part, gpu);
      part.check_pcie_link(gpu.pci, peers);
      part.check_count(Reason::pcie_replays, "replay_count", gpu.pci.replays,
                       kMostPcieReplaysAMinute);
    }
    for (const Adapter& adapter : hardware_.adapters) check_adapter(adapter);
    check_ports_down();
    check_port_rates();
    check_gpu_direct();
  }

 private:
  std::vector<int> ranks_where(const auto& holds) const {
    std::vector<int> numbers;
    for (const RankInfo* rank : ranks_) {
      if (holds(*rank)) numbers.push_back(rank->rank);
    }
    return numbers;
  }

  static std::optional<std::string> address_of(const PciDevice& pci) {
    return pci.address.empty() ? std::nullopt : std::optional(pci.address);
  }

  Part part_of(const GpuState& gpu) const {
    return {host_,
            {SubjectType::gpu, std::to_string(gpu.index)},
            ranks_where([&](const RankInfo& rank) { return rank.pci_address == gpu.pci.address; }),
            {{"part", fmt::format("GPU {}", gpu.index)},
             {"gpu", gpu.index},
             {"pci_address", address_of(gpu.pci)},
             {"serial", gpu.serial}},
            findings_};
  }

  std::vector<int> users_of(const Adapter& adapter) const {
    return ranks_where([&](const RankInfo& rank) {
      return std::ranges::count(rank.affinity.adapters, adapter.name) > 0;
    });
  }

  Part part_of(const Adapter& adapter) const {
    return {host_,
            {SubjectType::adapter, adapter.name},
            users_of(adapter),
            {{"part", adapter.name}, {"pci_address", address_of(adapter.pci)}},
            findings_};
  }

  void check_adapter(const Adapter& adapter) const {
    if (users_of(adapter).empty()) return;
    const Part part = part_of(adapter);
    // A narrow link does no harm while it still carries the port's rate.
    if (pcie_gbytes_s(adapter.pci.generation, adapter.pci.width) < adapter.rate_gbytes_s) {
      part.check_pcie_link(adapter.pci, peers_.at(model_of(adapter)));
    }
    part.check_count(Reason::pcie_replays, "replay_count", adapter.pci.replays,
                     kMostPcieReplaysAMinute);
  }

  /// Each GPU's best port, with the first GPU that it serves. A spare one may have no cable.
  std::map<const Adapter*, int> gpu_by_port() const {
    std::map<const Adapter*, int> gpus;
    for (const GpuState& gpu : hardware_.gpus) {
      if (gpu.pci.bridges.empty() || ports_.empty()) continue;
      const auto merit = [&](const Adapter* port) {
        return std::tuple(closeness(gpu.pci, port->pci), port->active, port->rate_gbytes_s);
      };
      gpus.emplace(std::ranges::max(ports_, {}, merit), gpu.index);
    }
    return gpus;
  }

  void check_ports_down() const {
    if (!ports_.empty() && std::ranges::none_of(ports_, &Adapter::active)) {
      return findings_.push_back(
          make_finding(Reason::adapter_down, {{"port_count", ports_.size()}}, {}, {host_.name}));
    }
    for (const auto& [port, gpu] : gpu_by_port()) {
      if (!port->active) part_of(*port).add(Reason::adapter_down, {{"gpu", gpu}});
    }
  }

  /// A slow port may be one for storage, unless it is a GPU's best and most others are faster.
  void check_port_rates() const {
    const std::map<const Adapter*, int> best = gpu_by_port();
    for (const Adapter* port : ports_) {
      if (!port->rate_gbytes_s || (!best.contains(port) && users_of(*port).empty())) continue;
      std::vector<double> rates;
      for (const Adapter* peer : ports_) {
        if (peer->rate_gbytes_s && model_of(*peer) == model_of(*port)) {
          rates.push_back(*peer->rate_gbytes_s);
        }
      }
      const double fastest = std::ranges::max(rates);
      if (port->rate_gbytes_s == fastest) continue;
      const bool is_odd =
          best.contains(port) && 2 * std::ranges::count(rates, fastest) > std::ssize(rates);
      part_of(*port).add(Reason::port_slow,
                         {{"port_rate", format_bit_rate(port->rate_gbytes_s.value_or(0))},
                          {"peer_port_rate", format_bit_rate(fastest)}},
                         is_odd ? Severity::error : Severity::warning);
    }
  }

  void check_gpu_direct() const {
    std::set<std::string> bridges;
    std::set<int> gpus;
    bool uses_rdma = false;
    for (const RankInfo* rank : ranks_) {
      const GpuState* gpu = gpu_of(*rank, hardware_);
      for (const std::string& name : rank->affinity.adapters) {
        const Adapter* adapter = adapter_named(name, hardware_);
        if (gpu == nullptr || adapter == nullptr || !adapter->rdma) continue;
        uses_rdma = true;
        for (const std::string& bridge : acs_between(gpu->pci, adapter->pci)) {
          bridges.insert(bridge);
          gpus.insert(gpu->index);
        }
      }
    }
    // A virtual machine needs ACS.
    if (!bridges.empty() && !hardware_.virtual_machine) {
      findings_.push_back(
          make_finding(Reason::acs_enabled,
                       {{"gpus", describe_numbered("GPU", std::vector(gpus.begin(), gpus.end()))},
                        {"bridges", some_of({bridges.begin(), bridges.end()}, 2)}},
                       {}, {host_.name}));
    }
    const bool was_used = host_.transport && host_.transport->gpu_direct_connections > 0;
    if (uses_rdma && hardware_.gpu_direct == false && !was_used) {
      findings_.push_back(make_finding(Reason::gpu_direct_missing, {}, {}, {host_.name}));
    }
  }

  const HostInfo& host_;
  const Hardware& hardware_ = host_.hardware;
  const std::vector<const RankInfo*>& ranks_;
  const std::map<Model, Peers>& peers_;
  std::vector<const Adapter*> ports_;  // those that serve the GPUs
  std::vector<Finding>& findings_;
};

bool is_cause(const Finding& finding) {
  return finding.severity != Severity::note &&
         (is_about_hardware(finding) || finding.kind == FindingKind::transport_fallback);
}

bool shares_any(const auto& first, const auto& second) {
  return std::ranges::find_first_of(first, second) != first.end();
}

/// Only a GPU's own errors explain wrong data or a hang, but any fault can make a rank slow.
bool may_explain(const Finding& cause, const Finding& symptom) {
  const ExitCode effect = exit_code_of(symptom.kind);
  const bool is_breakdown = effect == ExitCode::wrong_data || effect == ExitCode::hang;
  if (is_breakdown ? cause.severity != Severity::error || exit_code_of(cause.kind) == ExitCode::slow
                   : effect != ExitCode::slow) {
    return false;
  }
  if (!symptom.ranks.empty() && !cause.ranks.empty()) return shares_any(symptom.ranks, cause.ranks);
  return symptom.hosts.empty() || shares_any(symptom.hosts, cause.hosts);
}

}  // namespace

std::vector<Finding> check_hardware(const Report& report) {
  const HostIndex index(report);
  const std::map<Model, Peers> peers = peers_by_model(report);
  std::vector<Finding> findings;
  std::map<std::string, std::vector<std::string>> unread_by_error;
  for (const HostInfo& host : report.hosts) {
    HostCheck(host, index.ranks_on(host), peers, report.run.variables, findings).run();
    if (const auto& error = host.hardware.nvml_error) unread_by_error[*error].push_back(host.name);
  }
  for (const auto& [error, hosts] : unread_by_error) {
    findings.push_back(
        make_finding(Reason::gpu_health_unread, {{"error", error}, {"unread_hosts", hosts}}));
  }
  return findings;
}

bool is_about_hardware(const Finding& finding) {
  return finding.kind == FindingKind::gpu_fault || finding.kind == FindingKind::adapter_fault ||
         finding.kind == FindingKind::degraded_hardware || reason_of(finding) == Reason::gpu_lost ||
         reason_of(finding) == Reason::gpu_health_unread;
}

void add_likely_causes(Report& report) {
  constexpr std::size_t kMostCauses = 3;
  std::vector<const Finding*> causes;
  for (const Finding& finding : report.findings) {
    if (is_cause(finding)) causes.push_back(&finding);
  }
  std::ranges::stable_sort(causes, {}, &Finding::severity);
  for (Finding& symptom : report.findings) {
    if (symptom.severity == Severity::note || is_cause(symptom)) continue;
    std::vector<std::string> texts;
    for (const Finding* cause : causes) {
      if (texts.size() < kMostCauses && may_explain(*cause, symptom)) {
        texts.push_back(message_of(*cause));
      }
    }
    if (!texts.empty()) symptom.evidence["likely_causes"] = std::move(texts);
  }
}

}  // namespace collbench
