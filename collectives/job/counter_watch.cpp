#include "collectives/job/counter_watch.hpp"

#include "collectives/core/append.hpp"
#include "collectives/inventory/facts.hpp"

namespace collbench {

void fields(auto& wire, HostCounters& it) { wire(it.host, it.before, it.after); }

CounterWatch::CounterWatch(bool reports_for_host) {
  if (reports_for_host) before_ = read_counters();
}

void CounterWatch::check(const Job& job) const {
  std::optional<HostCounters> own;
  if (before_) own = HostCounters{"", *before_, read_counters()};
  const auto all = job.session.gather(own);
  job.edit_report([&](Report& report) {
    std::vector<HostCounters> hosts;
    for (const RankInfo& rank : report.ranks) {
      const auto counters = all[static_cast<std::size_t>(rank.rank)].value_or(std::nullopt);
      if (counters) hosts.push_back({rank.host, counters->before, counters->after});
    }
    append(report.findings, check_counters(hosts));
  });
}

}  // namespace collbench
