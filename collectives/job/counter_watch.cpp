#include "collectives/job/counter_watch.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/inventory/facts.hpp"

namespace collbench {

void fields(auto& wire, HostCounters& it) { wire(it.host, it.before, it.after); }

namespace {

bool used_the_network(const Report& report) {
  const auto crosses_hosts = [&](const Layout& layout) {
    return std::ranges::any_of(layout.groups, [&](const std::vector<int>& group) {
      return hosts_of(report.ranks, group).size() > 1;
    });
  };
  return !report.pairs.empty() || std::ranges::any_of(report.layouts, crosses_hosts);
}

}  // namespace

CounterWatch::CounterWatch(bool reports_for_host) {
  if (reports_for_host) before_ = read_counters();
}

void CounterWatch::check(const Job& job, bool rdma_is_expected) const {
  std::optional<HostCounters> own;
  if (before_) own = HostCounters{"", *before_, read_counters()};
  const auto all = job.session.gather(own);
  job.edit_report([&](Report& report) {
    std::vector<HostCounters> hosts;
    for (const RankInfo& rank : report.ranks) {
      const auto counters = all[static_cast<std::size_t>(rank.rank)].value_or(std::nullopt);
      if (counters) hosts.push_back({rank.host, counters->before, counters->after});
    }
    append(report.findings, check_counters(hosts, rdma_is_expected && used_the_network(report)));
  });
}

}  // namespace collbench
