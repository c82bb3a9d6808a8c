#pragma once

// The facts that the ranks send at the start, and rank 0's checks of them.

#include <optional>
#include <string>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/control/messages.hpp"
#include "collectives/inventory/part_counts.hpp"
#include "collectives/inventory/resources.hpp"
#include "collectives/job/gpu_counts.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// Before any library is started.
struct RankFacts {
  std::string host;
  std::optional<RankError> error;
  std::string backend;
  std::string backend_reason;
  Properties plan;  // what all ranks must agree on
  Properties versions;
  Resources resources;
  int visible_gpus = 0;
  std::string gpu_model;
  GpuAllocation allocation;
  std::optional<std::string> node_name;  // Slurm's
  bool has_low_limits = false;
};

/// Once its backend is open.
struct BackendFacts {
  std::optional<RankError> error;
  std::optional<Gpu> gpu;
  std::string gpu_alias;  // differs between ranks that may share a GPU
  Properties host_facts;  // from the first rank of each host
};

void fields(auto& wire, Resources& it) { wire(it.machine, it.free_memory, it.cpus); }
void fields(auto& wire, Gpu& it) {
  wire(it.name, it.uuid, it.pci_address, it.driver, it.memory_bytes, it.free_bytes);
}
void fields(auto& wire, GpuAllocation& it) { wire(it.installed, it.given, it.may_be_misnamed); }
void fields(auto& wire, RankFacts& it) {
  wire(it.host, it.error, it.backend, it.backend_reason, it.plan, it.versions, it.resources,
       it.visible_gpus, it.gpu_model, it.allocation, it.node_name, it.has_low_limits);
}
void fields(auto& wire, BackendFacts& it) { wire(it.error, it.gpu, it.gpu_alias, it.host_facts); }

/// Whether the host is at fault for showing no GPU. It is not if the job's own settings or limits
/// may be the cause, or if the kernel's driver runs and only its library was not found.
bool has_lost_its_gpus(const RankFacts& facts);

class Handshake {
 public:
  /// By rank; empty for one that never joined. Throws UsageError when the virtual hosts do not fit.
  Handshake(std::vector<std::optional<RankFacts>> ranks, std::optional<int> virtual_hosts,
            std::string_view library_to_match);

  void add_backend_facts(std::vector<std::optional<BackendFacts>> backend_facts);

  /// Goes on without the hosts that cannot run or lack GPUs, unless that would leave none. Their
  /// errors then come with the warnings.
  void leave_out_broken_hosts();

  /// Why the job cannot start, by all that is known so far.
  std::vector<Finding> errors() const;
  /// Call it once the backends are open.
  std::vector<Finding> warnings(bool backend_is_named) const;

  std::vector<RankInfo> roster() const;
  std::vector<HostInfo> hosts() const;
  std::vector<GpuCount> gpu_counts() const;
  /// Hosts count from 0 in the order of their first ranks; -1 for a rank that takes no part.
  std::vector<int> host_of_rank() const;
  /// The same by real hosts, whose ranks share their GPUs.
  std::vector<int> real_host_of_rank() const;
  const std::vector<int>& absent_ranks() const { return absent_ranks_; }
  /// Slurm's name for each host that it calls by another name.
  const Properties& node_names() const { return node_names_; }
  std::uint64_t memory_per_rank_bytes() const;

 private:
  struct Member {
    int rank;
    std::string host;  // real or virtual
    RankFacts facts;
    BackendFacts backend_facts;
  };

  template <class Key>
  auto ranks_by(const Key& key) const;
  template <class Key>
  std::vector<int> numbered_by(const Key& key) const;
  template <class Value>
  std::vector<Finding> find_minorities(Reason reason, const Evidence& evidence,
                                       const Value& value_of) const;
  Finding about(const std::vector<int>& ranks, Reason reason, Evidence evidence) const;
  std::vector<Finding> rank_errors() const;
  std::vector<Finding> differences() const;
  void find_shared_gpus(std::vector<Finding>& findings, bool allowed) const;
  void find_crowded_machines(std::vector<Finding>& findings) const;
  void find_single_cpus(std::vector<Finding>& findings) const;
  std::vector<HostGpus> gpus_by_host() const;
  Properties find_node_names() const;
  const Member& member(int rank) const;

  std::string library_to_match_;
  std::size_t world_size_;
  std::vector<Member> members_;  // by rank
  std::vector<int> absent_ranks_;
  std::vector<Finding> broken_hosts_;
  Properties node_names_;
};

}  // namespace collbench
