#include "collectives/job/handshake.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "collectives/control/culprits.hpp"
#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/inventory/differences.hpp"
#include "collectives/job/job_settings.hpp"

namespace collbench {
namespace {

std::string value_or(const Properties& properties, const std::string& key, const char* otherwise) {
  const auto found = properties.find(key);
  return found == properties.end() ? otherwise : found->second;
}

}  // namespace

bool has_lost_its_gpus(const RankFacts& facts) {
  const GpuAllocation& gpus = facts.allocation;
  const bool job_may_be_at_fault = gpus.given == 0 || gpus.may_be_misnamed || facts.has_low_limits;
  const bool has_no_driver = gpus.installed > 0 && !facts.versions.contains("nvidia_driver");
  return facts.visible_gpus == 0 && !job_may_be_at_fault &&
         (has_no_driver || facts.versions.contains("cuda_driver"));
}

template <class Key>
auto Handshake::ranks_by(const Key& key) const {
  std::map<std::decay_t<std::invoke_result_t<Key, const Member&>>, std::vector<int>> ranks;
  for (const Member& one : members_) ranks[std::invoke(key, one)].push_back(one.rank);
  return ranks;
}

template <class Key>
std::vector<int> Handshake::numbered_by(const Key& key) const {
  std::vector<int> numbers(world_size_, -1);
  std::map<std::string, int> seen;
  for (const Member& one : members_) {
    numbers[std::size_t(one.rank)] = seen.emplace(std::invoke(key, one), seen.size()).first->second;
  }
  return numbers;
}

Handshake::Handshake(std::vector<std::optional<RankFacts>> ranks, std::optional<int> virtual_hosts,
                     std::string_view library_to_match)
    : library_to_match_(library_to_match), world_size_(ranks.size()) {
  const auto world_size = static_cast<int>(world_size_);
  require_equal_hosts(virtual_hosts.value_or(1), world_size);
  for (int rank = 0; rank < world_size; ++rank) {
    std::optional<RankFacts>& facts = ranks[std::size_t(rank)];
    if (!facts) {
      absent_ranks_.push_back(rank);
      continue;
    }
    std::string host =
        virtual_hosts ? fmt::format("vhost{}", rank / (world_size / *virtual_hosts)) : facts->host;
    members_.push_back({rank, std::move(host), std::move(*facts)});
  }
  broken_hosts_ = find_missing_gpus(gpus_by_host());
  node_names_ = find_node_names();
}

Properties Handshake::find_node_names() const {
  // A launcher may copy its own host's SLURMD_NODENAME to the others, and it then names none.
  std::map<std::string, std::set<std::string>> hosts_by_node;
  std::map<std::string, std::set<std::string>> nodes_by_host;
  for (const Member& one : members_) {
    if (!one.facts.node_name) continue;
    hosts_by_node[*one.facts.node_name].insert(one.host);
    nodes_by_host[one.host].insert(*one.facts.node_name);
  }
  Properties names;
  for (const auto& [host, nodes] : nodes_by_host) {
    const std::string& node = *nodes.begin();
    if (nodes.size() == 1 && hosts_by_node[node].size() == 1 && node != host) names[host] = node;
  }
  return names;
}

void Handshake::leave_out_broken_hosts() {
  std::set<std::string> broken;
  for (const Finding& finding : broken_hosts_) {
    broken.insert(finding.hosts.begin(), finding.hosts.end());
  }
  for (const Member& one : members_) {
    const auto& error = one.facts.error ? one.facts.error : one.backend_facts.error;
    if (error && error->reason != Reason::cannot_run) return;
    if (error) broken.insert(one.facts.host);
  }
  const auto is_broken = [&](const Member& one) { return broken.contains(one.facts.host); };
  if (std::ranges::all_of(members_, is_broken)) return;

  for (Member& one : members_) {
    std::optional<RankError>& error = one.facts.error;
    if (error && has_lost_its_gpus(one.facts)) error->reason = Reason::gpus_unusable;
  }
  for (Finding& finding : rank_errors()) {
    finding.subject = {SubjectType::host, host_list(finding.hosts)};
    broken_hosts_.push_back(std::move(finding));
  }
  std::erase_if(members_, is_broken);
}

void Handshake::add_backend_facts(std::vector<std::optional<BackendFacts>> backend_facts) {
  for (Member& one : members_) {
    one.backend_facts = backend_facts[std::size_t(one.rank)].value_or(BackendFacts());
  }
}

const Handshake::Member& Handshake::member(int rank) const {
  return *std::ranges::lower_bound(members_, rank, {}, &Member::rank);
}

Finding Handshake::about(const std::vector<int>& ranks, Reason reason, Evidence evidence) const {
  std::set<std::string> hosts;
  for (const int rank : ranks) hosts.insert(member(rank).host);
  return make_finding(reason, std::move(evidence), ranks, {hosts.begin(), hosts.end()});
}

/// A finding for each value but the most common one.
template <class Value>
std::vector<Finding> Handshake::find_minorities(Reason reason, const Evidence& evidence,
                                                const Value& value_of) const {
  const auto groups = ranks_by(value_of);
  const auto& majority = *std::ranges::max_element(groups, {}, [](const auto& group) {
    return std::pair(group.second.size(), -group.second.front());
  });
  std::vector<Finding> findings;
  for (const auto& [value, ranks] : groups) {
    if (value == majority.first) continue;
    findings.push_back(about(ranks, reason, evidence));
    findings.back().evidence.insert({{"value", value},
                                     {"majority_value", majority.first},
                                     {"majority_ranks", majority.second}});
  }
  return findings;
}

std::vector<Finding> Handshake::rank_errors() const {
  std::vector<RankState> states(world_size_, {Presence::excluded});
  for (const Member& one : members_) {
    states[std::size_t(one.rank)] = {Presence::present,
                                     one.facts.host,
                                     {},
                                     one.facts.error ? one.facts.error : one.backend_facts.error};
  }
  return find_culprits(states, {}).findings;
}

std::vector<Finding> Handshake::differences() const {
  std::vector<Finding> findings = find_minorities(
      Reason::backend_differs, {}, [](const Member& one) { return one.facts.backend; });
  for (Finding& finding : findings) {
    finding.evidence["backend_reason"] = member(finding.ranks.front()).facts.backend_reason;
  }
  if (!findings.empty()) return findings;

  std::set<std::string> keys;
  for (const Member& one : members_) {
    for (const auto& [key, value] : one.facts.plan) keys.insert(key);
  }
  for (const std::string& key : keys) {
    append(findings,
           find_minorities(Reason::setting_differs, {{"setting", key}}, [&](const Member& one) {
             return value_or(one.facts.plan, key, "not set");
           }));
  }
  append(findings, find_minorities(Reason::library_differs, {{"library", library_to_match_}},
                                   [&](const Member& one) {
                                     return value_or(one.facts.versions, library_to_match_, "");
                                   }));
  return findings;
}

void Handshake::find_shared_gpus(std::vector<Finding>& findings, bool allowed) const {
  const auto users = ranks_by([&](const Member& one) {
    return std::tuple(one.backend_facts.gpu.value_or(Gpu()).uuid, one.facts.host,
                      allowed ? "" : one.backend_facts.gpu_alias);
  });
  for (const auto& [gpu, ranks] : users) {
    if (std::get<0>(gpu).empty() || ranks.size() == 1) continue;
    findings.push_back(about(ranks, allowed ? Reason::gpu_shared : Reason::gpu_used_twice,
                             {{"gpu", std::get<0>(gpu)}}));
  }
}

std::vector<Finding> Handshake::errors() const {
  std::vector<Finding> findings = rank_errors();
  if (findings.empty()) findings = differences();
  find_shared_gpus(findings, /*allowed=*/false);
  if (!findings.empty()) {
    findings.insert(findings.begin(), broken_hosts_.begin(), broken_hosts_.end());
  }
  return findings;
}

void Handshake::find_crowded_machines(std::vector<Finding>& findings) const {
  for (const auto& [machine, ranks] :
       ranks_by([](const Member& one) { return one.facts.resources.machine; })) {
    std::set<int> cpus;
    for (const int rank : ranks) {
      const std::vector<int>& allowed = member(rank).facts.resources.cpus;
      cpus.insert(allowed.begin(), allowed.end());
    }
    if (machine.empty() || cpus.empty() || ranks.size() <= cpus.size()) continue;
    findings.push_back(about(ranks, Reason::cpus_shared,
                             {{"rank_count", ranks.size()}, {"cpu_count", cpus.size()}}));
  }
}

void Handshake::find_single_cpus(std::vector<Finding>& findings) const {
  std::vector<int> ranks;
  for (const Member& one : members_) {
    if (one.backend_facts.gpu && one.facts.resources.cpus.size() == 1) ranks.push_back(one.rank);
  }
  if (!ranks.empty()) findings.push_back(about(ranks, Reason::single_cpu, {}));
}

std::vector<HostGpus> Handshake::gpus_by_host() const {
  std::vector<HostGpus> hosts;
  for (const auto& [host, ranks] : ranks_by([](const Member& one) { return one.facts.host; })) {
    std::set<std::string> used;
    for (const int rank : ranks) {
      if (const auto& gpu = member(rank).backend_facts.gpu) used.insert(gpu->uuid);
    }
    const RankFacts& facts = member(ranks.front()).facts;
    hosts.push_back({host, ranks, facts.gpu_model, facts.visible_gpus,
                     static_cast<int>(used.size()), facts.allocation});
  }
  return hosts;
}

std::vector<GpuCount> Handshake::gpu_counts() const {
  std::vector<GpuCount> counts;
  for (const HostGpus& host : gpus_by_host()) {
    // Ranks that are each bound to one GPU see one, and may use them all.
    const int found = std::max(host.visible, host.used);
    const bool tests_cpus = host.used == 0 && host.allocation.installed > 0;
    counts.push_back({host.host, found, tests_cpus || is_limited_to(host.allocation, found)});
  }
  return counts;
}

std::vector<Finding> Handshake::warnings(bool backend_is_named) const {
  std::vector<Finding> findings = broken_hosts_;
  append(findings, compare_hosts(hosts()));
  find_shared_gpus(findings, /*allowed=*/true);
  find_crowded_machines(findings);
  find_single_cpus(findings);
  append(findings, find_untested_gpus(gpus_by_host()));
  if (backend_is_named) {
    std::erase_if(findings,
                  [](const Finding& one) { return reason_of(one) == Reason::gpus_withheld; });
  }
  if (world_size_ == 1) findings.push_back(make_finding(Reason::single_rank));
  return findings;
}

std::vector<RankInfo> Handshake::roster() const {
  std::vector<RankInfo> roster;
  std::map<std::string, int> seen_on_host;
  for (const Member& one : members_) {
    RankInfo& entry = roster.emplace_back(RankInfo{one.rank, one.host, seen_on_host[one.host]++});
    if (const std::optional<Gpu>& gpu = one.backend_facts.gpu) {
      entry.gpu = gpu->name;
      entry.gpu_uuid = gpu->uuid;
      entry.pci_address = gpu->pci_address;
      entry.driver = gpu->driver;
    }
  }
  return roster;
}

std::vector<HostInfo> Handshake::hosts() const {
  const auto ranks_on = ranks_by(&Member::host);
  std::vector<HostInfo> hosts;
  for (const Member& one : members_) {
    const std::vector<int>& ranks = ranks_on.at(one.host);
    if (one.rank != ranks.front()) continue;
    Properties facts = one.backend_facts.host_facts;
    for (const auto& [library, version] : one.facts.versions) {
      facts["library." + library] = version;
    }
    facts["ranks"] = std::to_string(ranks.size());
    if (const std::optional<Gpu>& gpu = one.backend_facts.gpu) {
      facts["gpu.model"] = gpu->name;
      facts["gpu.driver"] = gpu->driver;
      facts["gpu.memory"] = format_bytes(gpu->memory_bytes);
      facts["gpu.count"] = std::to_string(one.facts.visible_gpus);
    }
    hosts.push_back({one.host, std::move(facts)});
  }
  return hosts;
}

std::vector<int> Handshake::host_of_rank() const { return numbered_by(&Member::host); }

std::vector<int> Handshake::real_host_of_rank() const {
  return numbered_by([](const Member& one) { return one.facts.host; });
}

std::uint64_t Handshake::memory_per_rank_bytes() const {
  // NCCL allocates its own buffers when it first uses an algorithm or a peer.
  constexpr std::uint64_t kGpuReserveBytes = 2 * kGiB;
  struct Pool {
    std::uint64_t free_bytes = UINT64_MAX;
    std::uint64_t ranks = 0;
  };
  std::map<std::string, Pool> pools;
  const auto share = [&](const std::string& name, std::uint64_t free_bytes) {
    pools[name] = {std::min(pools[name].free_bytes, free_bytes), pools[name].ranks + 1};
  };
  for (const Member& one : members_) {
    if (const std::optional<Gpu>& gpu = one.backend_facts.gpu) {
      share(one.facts.host + gpu->uuid,
            gpu->free_bytes - std::min(kGpuReserveBytes, gpu->free_bytes / 4));
      continue;
    }
    for (const auto& [name, free_bytes] : one.facts.resources.free_memory) {
      share(name, free_bytes - free_bytes / 10);
    }
  }
  std::uint64_t least = UINT64_MAX;
  for (const auto& [name, pool] : pools) least = std::min(least, pool.free_bytes / pool.ranks);
  return least;
}

}  // namespace collbench
