#pragma once

#include "collectives/inventory/hardware_watch.hpp"
#include "collectives/job/job.hpp"

namespace collbench {

void fields(auto& wire, PciDevice& it) {
  wire(it.address, it.bridges, it.numa_node, it.width, it.generation, it.max_width,
       it.max_generation, it.replays, it.acs_bridges);
}
void fields(auto& wire, Nvlinks& it) {
  wire(it.count, it.active, it.to_switch, it.peers, it.errors, it.recoveries);
}
void fields(auto& wire, GpuState& it) {
  wire(it.index, it.name, it.uuid, it.serial, it.vbios, it.compute_capability, it.pci, it.nvlinks,
       it.fabric, it.clique, it.mig, it.in_use, it.is_read, it.lost, it.uncorrected_ecc_errors,
       it.row_remapping, it.recovery_action, it.throttling, it.throttled_share, it.xids);
}
void fields(auto& wire, Adapter& it) {
  wire(it.name, it.rdma, it.active, it.link_layer, it.rate_gbytes_s, it.pci);
}
void fields(auto& wire, Hardware& it) {
  wire(it.gpus, it.adapters, it.gpu_direct, it.virtual_machine, it.nvml_error, it.watched_s);
}

/// Puts the hosts' GPUs and adapters in the report when it is made, and their health at `finish`.
/// Every rank has one and watches its own GPU, as a launcher may hide the others from it. One rank
/// of each host also watches the adapters.
class HardwareReport {
 public:
  HardwareReport(const Job& job, bool reports_for_host);

  /// Adds the findings about the hardware, and the results' ceilings.
  void finish();

 private:
  void gather(const Hardware& own, const ReportBuilder::Change& then) const;

  const Job& job_;
  HardwareWatch watch_;
};

}  // namespace collbench
