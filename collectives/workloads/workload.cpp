#include "collectives/workloads/workload.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "collectives/core/errors.hpp"
#include "collectives/reference/hash.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {

Workload single_case(const Case& the_case, const Layout& layout) {
  return {case_id(key_of(the_case, layout.name)), {layout}, {{the_case}}};
}

void require_valid(const Workload& workload) {
  if (workload.steps.empty()) {
    throw UsageError("the workload {} has no steps. Give it one.", workload.name);
  }
  for (std::size_t index = 0; index < workload.steps.size(); ++index) {
    const Step& step = workload.steps[index];
    const auto require = [&](bool holds, std::string_view what) {
      if (holds) return;
      throw UsageError("step {} of the workload {} is not valid. Give it {}.", index, workload.name,
                       what);
    };
    require(step.layout < workload.layouts.size(), "one of the workload's layouts");
    require(std::ranges::all_of(step.after, [&](std::size_t other) { return other < index; }),
            "only earlier steps to wait for");
    require(!step.what.graph || workload.steps.size() == 1,
            "no graph, which only a single case can have");
    if (!step.what.collective->takes(kOneWay)) continue;
    const auto [low, high] = std::minmax(step.what.root, step.what.receiver);
    for (const std::vector<int>& group : workload.layouts[step.layout].groups) {
      require(0 <= low && low < high && high < std::ssize(group),
              "two different ranks of its groups");
    }
  }
}

std::vector<std::uint64_t> step_seeds(const Workload& workload, std::uint64_t seed) {
  std::map<std::pair<std::string, int>, std::uint64_t> times_seen;
  std::vector<std::uint64_t> seeds;
  for (const Step& step : workload.steps) {
    CaseKey key = key_of(step.what, workload.layouts[step.layout].name);
    key.model.reset();  // its name comes from a path, which may differ from host to host
    const std::uint64_t repeat = times_seen[{case_id(key), step.what.receiver}]++;
    if (step.what.collective->takes(kOneWay)) {
      key.collective = fmt::format("to {}", step.what.receiver);
    }
    seeds.push_back(mix(seed, case_id(key)) + repeat);
  }
  return seeds;
}

}  // namespace collbench
