#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/inventory/differences.hpp"
#include "reporters/acceptance/acceptance.hpp"
#include "reporters/writers/verdict_tables.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostInventoryRows = 60;

/// "7 x Gen5 x16 and 1 x Gen5 x8".
std::string tally(const std::map<std::string, int>& counts) {
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [value, count] : counts) parts.push_back(fmt::format("{} × {}", count, value));
  return join_words(parts);
}

std::string describe_link(const PciDevice& pci) {
  const std::optional<int> generation = pci.generation ? pci.generation : pci.max_generation;
  return fmt::format("{}x{}", generation ? fmt::format("Gen{} ", *generation) : "",
                     pci.width.value_or(0));
}

/// The host's facts, with its GPUs and RDMA ports summed up in place of a fact for each port.
Properties facts_of(const HostInfo& host) {
  std::map<std::string, std::map<std::string, int>> counts;
  for (const GpuState& gpu : host.hardware.gpus) {
    if (gpu.vbios) ++counts["gpu.VBIOS"][*gpu.vbios];
    if (gpu.pci.width) ++counts["gpu.PCIe links"][describe_link(gpu.pci)];
    if (gpu.nvlinks.count > 0) {
      ++counts["gpu.NVLinks"][fmt::format("{} active", gpu.nvlinks.active)];
    }
  }
  for (const Adapter& adapter : host.hardware.adapters) {
    if (adapter.rdma && adapter.pci.width) ++counts["RDMA PCIe links"][describe_link(adapter.pci)];
  }
  Properties facts;
  for (const auto& [key, value] : host.facts) {
    const bool is_of_a_port = key.starts_with("ib.") && key != "ib.ports";
    if (is_of_a_port) {
      ++counts["RDMA " + key.substr(key.rfind('.') + 1)][value];
    } else if (key != "ranks" && !key.starts_with("cpu.list") && key != "cpu.allowed") {
      facts[key] = value;
    }
  }
  if (!host.hardware.gpus.empty()) facts.emplace("gpu.model", host.hardware.gpus.front().name);
  for (const auto& [key, values] : counts) facts[key] = tally(values);
  return facts;
}

/// The keys of the variables that collbench set for its own test: the first rank had them during
/// the run, but not at its start.
std::set<std::string> own_variables(const Report& report) {
  constexpr std::string_view kPrefix = "variable.";
  std::set<std::string> keys;
  if (report.ranks.empty()) return keys;
  const auto first = std::ranges::find(report.hosts, report.ranks.front().host, &HostInfo::name);
  if (first == report.hosts.end()) return keys;
  for (const auto& [key, value] : first->facts) {
    if (key.starts_with(kPrefix) && !report.run.variables.contains(key.substr(kPrefix.size()))) {
      keys.insert(key);
    }
  }
  return keys;
}

/// A fact's label is made for the middle of a sentence.
std::string heading_of(const FactSpread& fact) {
  constexpr auto kLibraries = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"library.cuda_driver", "CUDA driver"},
       {"library.nvidia_driver", "NVIDIA driver"},
       {"library.nccl", "NCCL"},
       {"library.mpi", "MPI"}});
  for (const auto& [key, heading] : kLibraries) {
    if (fact.key == key) return std::string(heading);
  }
  if (fact.key.starts_with("net.")) return "Interface " + fact.label;
  constexpr std::string_view kArticle = "the ";
  std::string heading = fact.label.substr(fact.label.starts_with(kArticle) ? kArticle.size() : 0);
  if (!heading.empty()) heading[0] = char(std::toupper(static_cast<unsigned char>(heading[0])));
  return heading;
}

bool is_software(std::string_view key) {
  constexpr std::array kPrefixes{"library.", "plugin.", "module.",    "kernel",      "variable.",
                                 "memlock",  "shm",     "gpu.driver", "cpu.governor"};
  return std::ranges::any_of(kPrefixes,
                             [&](const char* prefix) { return key.starts_with(prefix); });
}

Row row_of(const FactSpread& fact, std::size_t host_count) {
  constexpr std::size_t kMostOddValues = 4;
  const HostGroup& usual = fact.groups.front();
  std::vector<std::string> odd;
  for (const HostGroup& group : std::span(fact.groups).subspan(1)) {
    odd.push_back(fmt::format("{} on {}", group.value, host_list(group.hosts)));
  }
  return {{heading_of(fact), usual.value,
           usual.hosts.size() == host_count ? "all" : std::to_string(usual.hosts.size()),
           some_of(odd, kMostOddValues)},
          odd.empty() ? Tone::plain : Tone::warning};
}

}  // namespace

std::vector<Table> inventory_tables(std::span<const Report> reports) {
  // For each fact, the last report that has it.
  std::vector<HostInfo> hosts;
  std::map<std::string, std::size_t> places;
  const Report* largest = nullptr;
  for (const Report& report : reports) {
    if (largest == nullptr || report.ranks.size() > largest->ranks.size()) largest = &report;
    const std::set<std::string> own = own_variables(report);
    for (const HostInfo& host : report.hosts) {
      const auto [place, is_new] = places.try_emplace(host.name, hosts.size());
      if (is_new) hosts.push_back({host.name});
      for (auto& [key, value] : facts_of(host)) {
        if (!own.contains(key)) hosts[place->second].facts[key] = value;
      }
    }
  }
  const std::vector<Column> columns{
      {"what", false}, {"usual value", false}, {"hosts"}, {"hosts that differ", false}};
  std::vector<Table> tables{{.title = "Hardware", .columns = columns},
                            {.title = "Software", .columns = columns}};
  for (const FactSpread& fact : spread_of_facts(hosts)) {
    tables[is_software(fact.key) ? 1 : 0].rows.push_back(row_of(fact, hosts.size()));
  }
  if (largest != nullptr) tables.push_back(affinity_table(*largest));
  for (Table& table : tables) {
    std::stable_partition(table.rows.begin(), table.rows.end(),
                          [](const Row& row) { return row.tone == Tone::warning; });
    cut_to(table, kMostInventoryRows);
  }
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace collbench
