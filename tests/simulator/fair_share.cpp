#include "tests/simulator/fair_share.hpp"

#include <functional>
#include <queue>
#include <utility>

namespace collbench::simulation {

std::vector<double> fair_rates(std::vector<double> capacities,
                               const std::vector<std::vector<std::size_t>>& flows) {
  std::vector<std::vector<std::size_t>> flows_on(capacities.size());
  std::vector<int> unsettled_on(capacities.size());
  for (std::size_t flow = 0; flow < flows.size(); ++flow) {
    for (const std::size_t link : flows[flow]) {
      flows_on[link].push_back(flow);
      ++unsettled_on[link];
    }
  }
  using Offer = std::pair<double, std::size_t>;  // what a link has for each flow, and the link
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  for (std::size_t link = 0; link < capacities.size(); ++link) {
    if (unsettled_on[link] > 0) offers.emplace(capacities[link] / unsettled_on[link], link);
  }

  // The link with the lowest offer is the bottleneck of its flows. Offers only ever rise.
  std::vector<double> rates(flows.size());
  std::vector<bool> settled(flows.size());
  while (!offers.empty()) {
    const auto [offer, link] = offers.top();
    offers.pop();
    if (unsettled_on[link] == 0) continue;
    if (const double now = capacities[link] / unsettled_on[link]; now > offer) {
      offers.emplace(now, link);
      continue;
    }
    for (const std::size_t flow : flows_on[link]) {
      if (settled[flow]) continue;
      settled[flow] = true;
      rates[flow] = offer;
      for (const std::size_t crossed : flows[flow]) {
        capacities[crossed] -= offer;
        --unsettled_on[crossed];
      }
    }
  }
  return rates;
}

}  // namespace collbench::simulation
