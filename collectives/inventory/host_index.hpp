#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// Looks up a report's hosts and ranks, of which there may be thousands. The report must outlive
/// it.
class HostIndex {
 public:
  explicit HostIndex(const Report& report) {
    for (const HostInfo& host : report.hosts) hosts_[host.name].info = &host;
    for (const RankInfo& rank : report.ranks) {
      hosts_[rank.host].ranks.push_back(&rank);
      ranks_[rank.rank] = &rank;
    }
  }

  /// These take only what the report lists.
  const RankInfo& rank(int number) const { return *ranks_.at(number); }
  const std::vector<const RankInfo*>& ranks_on(const HostInfo& host) const {
    return hosts_.at(host.name).ranks;
  }
  const HostInfo& host_of(const RankInfo& rank) const {
    const HostInfo* host = hosts_.at(rank.host).info;
    return host != nullptr ? *host : unlisted_;
  }
  const Hardware& hardware_of(const RankInfo& rank) const { return host_of(rank).hardware; }

 private:
  struct Host {
    const HostInfo* info = nullptr;
    std::vector<const RankInfo*> ranks;
  };

  std::map<std::string_view, Host> hosts_;
  std::map<int, const RankInfo*> ranks_;
  HostInfo unlisted_;
};

}  // namespace collbench
