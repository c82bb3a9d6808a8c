#include "collectives/inventory/ceilings.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "collectives/analysis/sweeps/plateau.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/inventory/affinity.hpp"
#include "collectives/inventory/gpu_links.hpp"
#include "collectives/inventory/pci.hpp"

namespace collbench {
namespace {

/// How a collective's data crosses the links.
enum class Traffic : std::uint8_t { ring, all_reduce, all_to_all, to_or_from_root, to_neighbour };

constexpr auto kTraffic = std::to_array<Named<Traffic>>({
    {Traffic::ring, "all_gather", "reduce_scatter broadcast reduce"},
    {Traffic::all_reduce, "all_reduce"},
    {Traffic::all_to_all, "all_to_all"},
    {Traffic::to_or_from_root, "gather", "scatter"},
    {Traffic::to_neighbour, "send_recv"},
});

using Ranks = std::vector<const RankInfo*>;
using RanksByHost = std::map<std::string_view, Ranks>;

Ceiling unknown(std::string why) { return {.basis = std::move(why)}; }

Ceiling scaled(Ceiling ceiling, double factor, std::string_view why) {
  if (!ceiling.gbytes_s || factor == 1) return ceiling;
  *ceiling.gbytes_s *= factor;
  ceiling.basis += fmt::format(", times {:.3g} {}", factor, why);
  return ceiling;
}

/// An unknown one counts as the lowest.
void keep_lower(std::optional<Ceiling>& lowest, Ceiling other) {
  if (!lowest || other.gbytes_s < lowest->gbytes_s) lowest = std::move(other);
}

/// Each of the rank's adapters with its rate. With --link-rate, an unknown one has no name.
std::map<std::string, std::optional<double>> rates_of(const RankInfo& rank,
                                                      const Hardware& hardware,
                                                      std::optional<double> link_rate) {
  std::map<std::string, std::optional<double>> rates;
  for (const std::string& name : rank.affinity.adapters) {
    const Adapter* adapter = adapter_named(name, hardware);
    std::optional<double>& rate = rates[name] = link_rate;
    if (link_rate || adapter == nullptr) continue;
    rate = adapter->rate_gbytes_s;
    const auto slot = pcie_gbytes_s(adapter->pci.max_generation, adapter->pci.max_width);
    if (slot) rate = std::min(rate, slot);
  }
  if (rates.empty()) rates[""] = link_rate;
  return rates;
}

bool allows(const Report& report, const std::string& algorithm) {
  const auto found = report.run.variables.find("NCCL_ALGO");
  if (found == report.run.variables.end() || report.ranks.empty() || !report.ranks[0].gpu) {
    return true;
  }
  const std::string list = lowercase(found->second);
  return list.empty() || list.starts_with('^') != (list.find(algorithm) != list.npos);
}

bool may_use_nvls(const Report& report, const CaseKey& key) {
  const auto enabled = report.run.variables.find("NCCL_NVLS_ENABLE");
  const std::string type = key.dtype.value_or("");
  return key.collective == "all_reduce" && key.op == "sum" && allows(report, "nvls") &&
         type.find('8') == type.npos &&  // the switch adds no type of one byte
         (enabled == report.run.variables.end() || enabled->second != "0");
}

/// The ceiling of one kind of traffic on one layout, whose groups run at the same time.
class Derivation {
 public:
  Derivation(const Report& report, const HostIndex& index, const Layout& layout, Traffic traffic,
             bool nvls, const CeilingOptions& options)
      : index_(index),
        traffic_(traffic),
        nvls_(nvls),
        link_rate_(options.link_rate_gbytes_s),
        reduces_by_host_(options.reduces_by_host && allows(report, "tree")) {
    for (const std::vector<int>& group : layout.groups) {
      if (group.size() < 2) continue;
      RanksByHost& hosts = groups_.emplace_back();
      for (const int rank : group) hosts[index.rank(rank).host].push_back(&index.rank(rank));
      if (hosts.size() < 2) continue;
      for (const auto& [host, ranks] : hosts) {
        for (const auto& [adapter, rate] : rates(ranks)) ++groups_by_adapter_[{host, adapter}];
      }
    }
  }

  std::optional<Ceiling> of_slowest_group() const {
    std::optional<Ceiling> lowest;
    for (const RanksByHost& group : groups_) keep_lower(lowest, of_group(group));
    return lowest;
  }

 private:
  Ceiling of_group(const RanksByHost& hosts) const {
    Ranks all;
    for (const auto& [host, ranks] : hosts) all.insert(all.end(), ranks.begin(), ranks.end());
    const auto& transport = index_.host_of(*all.front()).transport;
    if (hosts.size() == 1 || (transport && transport->multi_node_nvlink)) return between_gpus(all);

    std::optional<Ceiling> lowest;
    for (const auto& [host, ranks] : hosts) {
      const auto size = double(all.size());
      const auto own = double(ranks.size());
      keep_lower(lowest, of_network(ranks, size, double(hosts.size())));
      if (ranks.size() < 2) continue;
      Ceiling inside = between_gpus(ranks);
      if (!inside.gbytes_s) continue;
      const bool is_spread =
          traffic_ == Traffic::all_to_all || traffic_ == Traffic::to_or_from_root;
      keep_lower(lowest, scaled(std::move(inside), is_spread ? (size - 1) / (own - 1) : 1,
                                "because only part of the data stays inside a host"));
    }
    return std::move(lowest).value();
  }

  /// For the group's ranks on one host.
  Ceiling of_network(const Ranks& ranks, double size, double hosts) const {
    const auto own = double(ranks.size());
    const double over_remote_share = (size - 1) / (size - own);
    switch (traffic_) {
      case Traffic::all_reduce:
        // On more hosts, a tree sends as much as a ring.
        return scaled(of_adapters(ranks),
                      reduces_by_host_ && hosts == 2 ? 2 * (size - 1) / size : 1,
                      "because two hosts can each reduce their own data first");
      case Traffic::all_to_all:
        return scaled(of_adapters(ranks), over_remote_share / own,
                      fmt::format("for {} per host", counted(ranks.size(), "rank")));
      case Traffic::to_or_from_root:
        return scaled(of_adapters({ranks.front()}), over_remote_share,
                      "because some of the data stays on the root's host");
      case Traffic::to_neighbour:
        return of_adapters({ranks.back()});
      default:
        return of_adapters(ranks);
    }
  }

  std::map<std::string, std::optional<double>> rates(const Ranks& ranks) const {
    std::map<std::string, std::optional<double>> all;
    for (const RankInfo* rank : ranks) {
      all.merge(rates_of(*rank, index_.hardware_of(*rank), link_rate_));
    }
    return all;
  }

  Ceiling of_adapters(const Ranks& ranks) const {
    const std::string& host = ranks.front()->host;
    const auto adapters = rates(ranks);
    double total = 0;
    double own_share = 0;
    int most_groups = 1;
    for (const auto& [name, rate] : adapters) {
      if (!rate) {
        return unknown(
            name.empty()
                ? "it is not known which adapter the library uses; set --link-rate"
                : fmt::format("{} is virtual or does not report its rate; set --link-rate", name));
      }
      const int groups = groups_by_adapter_.at({host, name});
      total += *rate;
      own_share += *rate / groups;
      most_groups = std::max(most_groups, groups);
    }
    std::string basis = fmt::format("{} of {} {}", counted(adapters.size(), "adapter"),
                                    format_bit_rate(total / double(adapters.size())),
                                    link_rate_ ? "per host, set by --link-rate" : "on " + host);
    if (most_groups > 1) basis += fmt::format(", shared by {} groups", most_groups);
    return {own_share, Bottleneck::network, std::move(basis)};
  }

  Ceiling between_gpus(const Ranks& ranks) const {
    std::vector<const GpuState*> gpus;
    for (const RankInfo* rank : ranks) {
      if (!rank->gpu) return unknown("the ranks exchange data through memory");
      const HostInfo& host = index_.host_of(*rank);
      if (host.transport && host.transport->shared_memory && !host.transport->peer_to_peer) {
        return unknown("the GPUs exchange data through shared memory");
      }
      gpus.push_back(gpu_of(*rank, host.hardware));
      if (gpus.back() == nullptr) return unknown("the GPUs' links could not be read");
      if (rank->host != ranks.front()->host &&
          (!gpus.back()->clique || gpus.back()->clique != gpus.front()->clique)) {
        return unknown("the group spans several NVLink domains");
      }
    }
    return ceiling_between_gpus(gpus, nvls_);
  }

  const HostIndex& index_;
  Traffic traffic_;
  bool nvls_;
  std::optional<double> link_rate_;
  bool reduces_by_host_;
  std::vector<RanksByHost> groups_;
  std::map<std::pair<std::string_view, std::string>, int> groups_by_adapter_;  // by host and name
};

}  // namespace

std::optional<Ceiling> derive_ceiling(const Report& report, const HostIndex& index,
                                      const Layout& layout, const CaseKey& key,
                                      const CeilingOptions& options) {
  const auto* const traffic = find_named(kTraffic, key.collective);
  if (traffic == nullptr) return std::nullopt;
  return Derivation(report, index, layout, traffic->value, may_use_nvls(report, key), options)
      .of_slowest_group();
}

void add_ceilings(Report& report, const CeilingOptions& options) {
  const HostIndex index(report);
  std::map<std::tuple<std::string, std::string, bool, bool>, std::optional<Ceiling>> known;
  const auto ceiling_of = [&](const Result& result,
                              bool reduces_by_host) -> std::optional<Ceiling> {
    const CaseKey& key = result.key;
    const auto [entry, is_new] =
        known.try_emplace({key.collective, key.layout, may_use_nvls(report, key), reduces_by_host});
    const auto layout = std::ranges::find(report.layouts, key.layout, &Layout::name);
    if (is_new && layout != report.layouts.end()) {
      entry->second = derive_ceiling(report, index, *layout, key,
                                     {options.link_rate_gbytes_s, reduces_by_host});
    }
    return entry->second;
  };

  std::vector<std::vector<const Result*>> sweeps;
  std::map<std::string, std::size_t> places;
  for (Result& result : report.results) {
    const std::optional<Ceiling> ceiling = ceiling_of(result, options.reduces_by_host);
    if (!ceiling) continue;
    result.ceiling_gbytes_s = ceiling->gbytes_s;
    // Edge data comes in small sizes, to check the arithmetic.
    if (!is_timed(result) || !result.busbw_gbytes_s || result.key.data == "edge") continue;
    const auto [place, is_new] = places.try_emplace(sweep_id(result.key), sweeps.size());
    if (is_new) sweeps.emplace_back();
    sweeps[place->second].push_back(&result);
  }
  report.ceilings.clear();
  for (const std::vector<const Result*>& sweep : sweeps) {
    const auto [peak, on_plateau] = find_peak(sweep);
    SweepCeiling entry{sweep_id(peak->key),
                       peak->key.collective,
                       peak->key.layout,
                       ceiling_of(*peak, options.reduces_by_host).value(),
                       peak->busbw_gbytes_s.value_or(0),
                       peak->key.bytes.value_or(0),
                       on_plateau,
                       share_of_ceiling(*peak)};
    report.ceilings.push_back(entry);
    // The library is free to choose a ring, so a peak that a ring explains is judged as a ring's.
    const Ceiling ring = ceiling_of(*peak, false).value();
    const double ring_gbytes_s = ring.gbytes_s.value_or(0);
    if (ring.gbytes_s < entry.ceiling.gbytes_s && entry.peak_busbw_gbytes_s <= ring_gbytes_s) {
      entry.ceiling = ring;
      entry.ceiling.basis += ", for a ring";
      entry.share = entry.peak_busbw_gbytes_s / ring_gbytes_s;
      report.ceilings.push_back(std::move(entry));
    }
  }
}

}  // namespace collbench
