#include "collectives/workloads/workload.hpp"

#include <algorithm>
#include <map>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/reference/hash.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {

Workload each_once(std::string name, std::vector<Layout> layouts, std::vector<PlannedCase> cases) {
  Workload workload{std::move(name), std::move(layouts), std::move(cases)};
  for (std::size_t index = 0; index < workload.cases.size(); ++index) {
    workload.steps.push_back({index});
  }
  return workload;
}

Workload single_case(const Case& the_case, const Layout& layout) {
  return each_once(case_id(key_of(the_case, layout.name)), {layout}, {{the_case}});
}

std::string group_name(const Layout& layout, std::size_t index) {
  return layout.groups.size() == 1 ? layout.name : fmt::format("{}[{}]", layout.name, index);
}

bool is_send(const Case& the_case) { return the_case.collective->name == "send"; }
bool is_compute(const Case& the_case) { return the_case.collective->name == "compute"; }

bool is_made_by(const Case& the_case, int rank_in_group) {
  if (!the_case.collective->takes(kOneWay)) return true;
  return rank_in_group == (is_send(the_case) ? the_case.root : the_case.receiver);
}

void require_fit(const Case& the_case, const Layout& layout) {
  if (the_case.collective->takes(kOneWay) && the_case.root == the_case.receiver) {
    throw UsageError("rank {} would send to itself. Use two different ranks.", the_case.root);
  }
  const int highest = std::max(the_case.root, the_case.receiver);
  for (const std::vector<int>& group : layout.groups) {
    if (highest < std::ssize(group)) continue;
    throw UsageError(
        "a group of {} has {}, so it has no rank {}. Ranks are numbered from 0 within the group.",
        layout.name, counted(group.size(), "rank"), highest);
  }
}

std::vector<std::uint64_t> case_seeds(const Workload& workload, std::uint64_t seed) {
  std::map<std::string, std::uint64_t> times_seen;
  std::vector<std::uint64_t> seeds;
  for (const PlannedCase& planned : workload.cases) {
    CaseKey key = key_of(planned.what, workload.layout_of(planned).name);
    key.model.reset();  // its name comes from a path, which may differ from host to host
    const std::uint64_t repeat = times_seen[case_id(key)]++;
    if (planned.what.collective->takes(kOneWay)) key.collective = "send";
    seeds.push_back(mix(seed, case_id(key)) + repeat);
  }
  return seeds;
}

}  // namespace collbench
