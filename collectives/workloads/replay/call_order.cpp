#include "collectives/workloads/replay/call_order.hpp"

#include <algorithm>

namespace collbench {

CallOrder order_calls(std::span<const std::vector<std::size_t>> calls_by_rank,
                      const std::vector<bool>& may_go_early) {
  CallOrder order{std::vector<std::size_t>(may_go_early.size())};
  std::vector<std::size_t> members(may_go_early.size());
  for (const auto& calls : calls_by_rank) {
    for (const std::size_t call : calls) ++members[call];
  }
  std::vector<std::vector<std::size_t>> arrived(may_go_early.size());
  std::vector<std::size_t> places(calls_by_rank.size());
  std::vector<std::size_t> rank_levels(calls_by_rank.size());
  std::vector<std::size_t> ready;

  const auto go_on = [&](std::size_t rank) {
    const std::vector<std::size_t>& calls = calls_by_rank[rank];
    for (std::size_t& place = places[rank]; place < calls.size(); ++place) {
      const std::size_t call = calls[place];
      if (order.levels[call] == 0) {
        arrived[call].push_back(rank);
        if (arrived[call].size() == members[call]) ready.push_back(call);
        return;
      }
      rank_levels[rank] = std::max(rank_levels[rank], order.levels[call]);
    }
  };
  for (std::size_t rank = 0; rank < calls_by_rank.size(); ++rank) go_on(rank);

  while (true) {
    while (!ready.empty()) {
      const std::size_t call = ready.back();
      ready.pop_back();
      for (const std::size_t rank : arrived[call]) {
        order.levels[call] = std::max(order.levels[call], rank_levels[rank] + 1);
      }
      std::ranges::for_each(arrived[call], go_on);
    }
    order.deadlock.clear();
    for (std::size_t rank = 0; rank < calls_by_rank.size() && ready.empty(); ++rank) {
      if (places[rank] == calls_by_rank[rank].size()) continue;
      const std::size_t call = calls_by_rank[rank][places[rank]];
      order.deadlock.push_back({rank, call});
      if (may_go_early[call]) ready.push_back(call);
    }
    if (ready.empty()) return order;
  }
}

}  // namespace collbench
