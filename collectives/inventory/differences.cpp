#include "collectives/inventory/differences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/units.hpp"
#include "collectives/inventory/variables.hpp"

namespace collbench {
namespace {

/// How the facts whose keys start with `prefix` are compared.
struct Rule {
  std::string_view prefix;
  std::string_view label;   // "{}" stands for the rest of the key
  std::string_view absent;  // what a host without the fact has; empty leaves that host out
  std::string_view advice;
  bool is_size = false;  // equal hardware gives slightly different sizes
};

constexpr std::string_view kVariable = "variable.";
constexpr std::string_view kSameImage = "Install the same version on every host.";
constexpr std::string_view kSameHardware = "Check that these hosts are meant to differ.";

// The first match counts. Adapters' names depend on their slots, so a missing name means nothing.
constexpr std::array<Rule, 17> kRules{{
    {"library.", "{}", "none", kSameImage},
    {"plugin.", "the plug-in {}", "none", "Install the same plug-ins on every host."},
    {"module.", "the kernel module {}", "none", "Load the same drivers on every host."},
    {"kernel", "the kernel", "", "Boot the same kernel on every host."},
    {kVariable, "{}", "unset",
     "Set it to the same value on all hosts, in the job and in nccl.conf."},
    {"memlock", "the memlock limit", "",
     "RDMA needs pinned memory. Set `ulimit -l unlimited` for jobs."},
    {"shm", "the size of /dev/shm", "none",
     "Give /dev/shm the same size (a container's --shm-size).", true},
    {"memory", "memory", "", "Look for a failed memory module.", true},
    {"cpu.allowed", "a rank's CPU count", "", "Check the launcher's binding and the cgroup."},
    {"cpu.", "CPU {}", "", kSameHardware},
    {"gpu.memory", "GPU memory", "", kSameHardware, true},
    {"gpu.", "GPU {}", "", "Compare `nvidia-smi` on these hosts."},
    {"ib.ports", "the number of RDMA ports", "0", "Look for a missing adapter with `ibstat`."},
    {"ib.", "{}", "", "Check the port, its cable and its firmware with `ibstat`."},
    {"net.", "{}", "", "Check the interface and its switch port with `ethtool` and `ip link`."},
    {"ranks", "the number of ranks", "", "Start the same number of ranks on every host."},
    {"", "{}", "", kSameHardware},
}};

bool differs_by_nature(std::string_view key) {
  constexpr std::array kWords{"uuid", "address", "pci", "serial", "free", "cpu.list"};
  return !key.starts_with(kVariable) &&
         std::ranges::any_of(kWords, [&](auto word) { return key.find(word) != key.npos; });
}

bool nearly_same_size(const std::string& first, const std::string& second) {
  constexpr double kTolerance = 0.02;
  try {
    const auto bytes = static_cast<double>(parse_bytes(first));
    return std::abs(bytes - static_cast<double>(parse_bytes(second))) <= kTolerance * bytes;
  } catch (const UsageError&) {
    return false;
  }
}

/// The hosts by their value, the largest group first.
std::vector<HostGroup> groups_by_value(std::span<const HostInfo> hosts, const std::string& key,
                                       const Rule& rule) {
  std::vector<HostGroup> groups;
  for (const HostInfo& host : hosts) {
    const auto fact = host.facts.find(key);
    const bool has_fact = fact != host.facts.end();
    if (!has_fact && (rule.absent.empty() || host.facts.empty())) continue;
    const std::string value = has_fact ? fact->second : std::string(rule.absent);
    auto group = std::ranges::find_if(groups, [&](const HostGroup& other) {
      return other.value == value || (rule.is_size && nearly_same_size(other.value, value));
    });
    if (group == groups.end()) group = groups.insert(group, {value, {}});
    group->hosts.push_back(host.name);
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const HostGroup& group) { return group.hosts.size(); });
  return groups;
}

std::string label_of(std::string_view key, const Rule& rule) {
  std::string rest(key.substr(rule.prefix.size()));
  if (rule.prefix == "ib." || rule.prefix == "net.") {
    if (const std::size_t dot = rest.rfind('.'); dot != rest.npos) rest[dot] = ' ';
  }
  if (rule.prefix == "library." && rest == "nccl") rest = "NCCL";
  return fmt::format(fmt::runtime(rule.label), rest);
}

/// Without a majority, every host is a suspect.
Finding difference(std::span<const HostGroup> groups, const std::string& key, const Rule& rule) {
  Finding finding =
      make_finding(Reason::fact_differs, {{"fact", key}, {"label", label_of(key, rule)}});
  finding.advice = rule.advice;
  if (groups[0].hosts.size() > groups[1].hosts.size()) {
    finding.evidence.insert(
        {{"majority_value", groups[0].value}, {"majority_count", groups[0].hosts.size()}});
    groups = groups.subspan(1);
  }
  std::vector<std::string> values;
  std::vector<std::string> host_lists;
  for (const HostGroup& group : groups) {
    append(finding.hosts, group.hosts);
    values.push_back(group.value);
    host_lists.push_back(host_list(group.hosts));
  }
  finding.evidence.insert({{"values", values}, {"hosts_by_value", host_lists}});
  return finding;
}

/// For a variable whose value may differ by host. The hosts that lack it are the suspects.
std::optional<Finding> partly_set(std::span<const HostInfo> hosts, const std::string& variable) {
  std::vector<std::string> set;
  std::vector<std::string> unset;
  for (const HostInfo& host : hosts) {
    if (host.facts.empty()) continue;
    (host.facts.contains(std::string(kVariable) + variable) ? set : unset).push_back(host.name);
  }
  if (unset.empty()) return std::nullopt;
  return make_finding(Reason::variable_partly_set, {{"variable", variable}, {"set_hosts", set}}, {},
                      unset);
}

/// NCCL truncates messages or hangs when its ranks disagree on these.
bool breaks_nccl(std::string_view key, const std::set<std::string>& keys) {
  return (key == "variable.NCCL_ALGO" || key == "variable.NCCL_PROTO") &&
         (keys.contains("library.nccl") || keys.contains("library.NCCL"));
}

std::set<std::string> comparable_keys(std::span<const HostInfo> hosts) {
  std::set<std::string> keys;
  for (const HostInfo& host : hosts) {
    for (const auto& [key, value] : host.facts) {
      if (!differs_by_nature(key)) keys.insert(key);
    }
  }
  return keys;
}

const Rule& rule_for(std::string_view key) {
  return *std::ranges::find_if(kRules,
                               [&](const Rule& rule) { return key.starts_with(rule.prefix); });
}

}  // namespace

std::vector<FactSpread> spread_of_facts(std::span<const HostInfo> hosts) {
  std::vector<FactSpread> facts;
  for (const std::string& key : comparable_keys(hosts)) {
    const Rule& rule = rule_for(key);
    facts.push_back({key, label_of(key, rule), groups_by_value(hosts, key, rule)});
  }
  return facts;
}

std::vector<Finding> compare_hosts(std::span<const HostInfo> hosts) {
  const std::set<std::string> keys = comparable_keys(hosts);
  std::vector<Finding> findings;
  for (const std::string& key : keys) {
    const Rule& rule = rule_for(key);
    const std::string name = key.substr(rule.prefix.size());
    if (rule.prefix == kVariable && !must_have_one_value(name)) {
      if (auto finding = partly_set(hosts, name)) findings.push_back(std::move(*finding));
      continue;
    }
    const std::vector<HostGroup> groups = groups_by_value(hosts, key, rule);
    if (groups.size() < 2) continue;
    findings.push_back(difference(groups, key, rule));
    if (breaks_nccl(key, keys)) findings.back().severity = Severity::error;
  }
  return findings;
}

}  // namespace collbench
