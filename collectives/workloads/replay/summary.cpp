#include "collectives/workloads/replay/summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "collectives/core/statistics.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {
namespace {

class Mean {
 public:
  void add(double weight, std::optional<double> value) {
    if (!value) return;
    total_ += weight * *value;
    weight_ += weight;
  }

  std::optional<double> value() const {
    return weight_ > 0 ? std::optional(total_ / weight_) : std::nullopt;
  }

 private:
  double total_ = 0;
  double weight_ = 0;
};

/// The steps of one row of `calls`.
struct Tally {
  const PlannedCase* planned = nullptr;
  double calls = 0;
  Mean in_step_us, alone_us, overlap, traced_us;
  std::optional<std::string> extrapolation;
};

void add_to(std::optional<double>& total, double factor, std::optional<double> more) {
  if (more) total = total.value_or(0) + factor * *more;
}

/// Of the job's ranks, those that make the call.
double share_of_ranks(const Case& what, const Layout& layout, int world_size) {
  std::size_t ranks = 0;
  for (const auto& group : layout.groups) {
    ranks += what.collective->takes(kOneWay) ? 1 : group.size();
  }
  return static_cast<double>(ranks) / world_size;
}

WorkloadCall call_of(const Tally& tally, const Layout& layout) {
  const Case& what = tally.planned->what;
  const int size = largest_group(layout);
  const auto busbw = [&](std::optional<double> time_us) -> std::optional<double> {
    if (what.bytes == 0 || !(time_us > 0.0)) return std::nullopt;
    return double(what.bytes) / time_us.value() / 1e3 * what.collective->bus_factor(size);
  };
  return {.collective = std::string(what.collective->name),
          .group = layout.name,
          .group_size = size,
          .dtype = key_of(what, layout.name).dtype,
          .bytes = what.bytes,
          .per_step = static_cast<std::uint64_t>(std::llround(tally.calls)),
          .time_us = tally.in_step_us.value(),
          .busbw_gbytes_s = busbw(tally.in_step_us.value()),
          .alone_us = tally.alone_us.value(),
          .alone_busbw_gbytes_s = busbw(tally.alone_us.value()),
          .overlap = tally.overlap.value(),
          .traced_us = tally.traced_us.value(),
          .extrapolation = tally.extrapolation};
}

/// By the calls alone: in the step, a slow group makes the others wait too.
std::optional<SlowestGroup> slowest_group(const Workload& workload, std::size_t layout,
                                          std::span<const CallTimes> times,
                                          const std::vector<RankInfo>& roster) {
  const auto& groups = workload.layouts[layout].groups;
  if (times.empty() || groups.size() < 2) return std::nullopt;
  std::vector<double> totals_us(groups.size());
  for (const Step& step : workload.steps) {
    const Result* alone = times[step.case_index].alone;
    if (alone == nullptr || workload.case_of(step).layout != layout) continue;
    for (const GroupResult& group : alone->groups) {
      totals_us[std::size_t(group.index)] += step.weight * group.median_us.value_or(0);
    }
  }
  const auto slowest = std::ranges::max_element(totals_us);
  if (*slowest == 0) return std::nullopt;
  const auto index = slowest - totals_us.begin();
  const std::vector<int>& ranks = groups[std::size_t(index)];
  SlowestGroup found{int(index), ranks, hosts_of(roster, ranks), *slowest};
  totals_us.erase(slowest);
  found.others_us = median_of(totals_us);
  return found;
}

auto tallies_of(const ReplayPlan& plan, std::span<const CallTimes> times) {
  std::map<std::tuple<std::size_t, std::string_view, DataType, std::uint64_t>, Tally> tallies;
  for (std::size_t index = 0; index < plan.workload.steps.size(); ++index) {
    const Step& step = plan.workload.steps[index];
    const PlannedCase& planned = plan.workload.case_of(step);
    const Case& what = planned.what;
    if (is_compute(what)) continue;
    Tally& tally = tallies[{planned.layout, what.collective->name, what.type, what.bytes}];
    tally.planned = &planned;
    tally.calls += step.weight;
    tally.traced_us.add(step.weight, plan.traced_us[index]);
    if (times.empty()) continue;
    const CallTimes& own = times[step.case_index];
    tally.in_step_us.add(step.weight, own.in_step_us);
    if (own.extrapolation) tally.extrapolation = own.extrapolation;
    if (own.alone == nullptr) continue;
    tally.alone_us.add(step.weight, own.alone->time_us.median);
    tally.overlap.add(step.weight, own.alone->overlap);
  }
  return tallies;
}

/// "tp" and "tp.2" are one kind of parallelism, on different ranks.
void add_to_kind(std::vector<WorkloadGroups>& kinds, const Layout& layout,
                 const WorkloadGroups& groups) {
  const std::string name = layout.name.substr(0, layout.name.find('.'));
  if (std::ranges::count(kinds, name, &WorkloadGroups::name) == 0) kinds.push_back({name});
  WorkloadGroups& kind = *std::ranges::find(kinds, name, &WorkloadGroups::name);
  kind.count += layout.groups.size();
  kind.size = std::max(kind.size, largest_group(layout));
  kind.calls = std::max(kind.calls, groups.calls);
  kind.bytes = std::max(kind.bytes, groups.bytes);
  add_to(kind.time_us, 1, groups.time_us);
  add_to(kind.traced_us, 1, groups.traced_us);
  const auto lag = [](const std::optional<SlowestGroup>& one) {
    return one ? one->time_us / one->others_us : 0;
  };
  if (lag(groups.slowest) > lag(kind.slowest)) kind.slowest = groups.slowest;
}

/// Until here a share is a time.
void normalise_shares(WorkloadSummary& summary) {
  double total_us = 0;
  for (const WorkloadGroups& groups : summary.groups) total_us += groups.time_us.value_or(0);
  if (total_us == 0) return;
  for (WorkloadGroups& groups : summary.groups) {
    groups.share = groups.time_us.value_or(0) / total_us;
  }
  for (WorkloadCall& call : summary.calls) call.share = call.share.value_or(0) / total_us;
}

}  // namespace

WorkloadSummary summarise_workload(const Script& script, const ReplayPlan& plan, int world_size,
                                   CheckMode check, std::span<const CallTimes> times,
                                   const std::vector<RankInfo>& roster) {
  const Workload& workload = plan.workload;
  WorkloadSummary summary{.name = script.name,
                          .parameters = script.parameters,
                          .world_size = world_size,
                          .traced_step_us = script.traced_step_us,
                          .traced_communication_us = script.traced_communication_us,
                          .assumptions = plan.assumptions};
  if (script.parallelism) summary.parallel = script.parallelism->sizes_text();
  for (const RankKind& kind : rank_kinds(workload)) {
    std::set<std::size_t> own_cases;
    for (const std::size_t step : kind.steps) own_cases.insert(workload.steps[step].case_index);
    std::uint64_t bytes = 0;
    for (const std::size_t index : own_cases) {
      const PlannedCase& planned = workload.cases[index];
      bytes +=
          footprint(planned.what, largest_group(workload.layout_of(planned)), check).total_bytes;
    }
    summary.memory_per_rank_bytes = std::max(summary.memory_per_rank_bytes, bytes);
  }

  std::map<std::size_t, WorkloadGroups> by_layout;
  for (const auto& [key, tally] : tallies_of(plan, times)) {
    const Layout& layout = workload.layout_of(*tally.planned);
    WorkloadGroups& groups = by_layout[tally.planned->layout];
    WorkloadCall& call = summary.calls.emplace_back(call_of(tally, layout));
    if (call.collective != "receive") {  // its send has been counted
      groups.calls += call.per_step;
      groups.bytes += call.per_step * call.bytes;
    }
    const double calls_of_a_rank =
        tally.calls * share_of_ranks(tally.planned->what, layout, world_size);
    add_to(call.share, calls_of_a_rank, call.time_us);
    add_to(groups.time_us, calls_of_a_rank, call.time_us);
    add_to(groups.traced_us, calls_of_a_rank, call.traced_us);
  }
  for (auto& [layout, groups] : by_layout) {
    groups.slowest = slowest_group(workload, layout, times, roster);
    add_to_kind(summary.groups, workload.layouts[layout], groups);
  }
  normalise_shares(summary);
  std::ranges::stable_sort(summary.calls, std::greater(), [](const WorkloadCall& call) {
    return std::pair(call.share, call.per_step * call.bytes);
  });
  return summary;
}

std::vector<WorkloadSpan> timeline_of(const Workload& workload, std::span<const StepSpan> spans) {
  constexpr double kPixels = 1000;
  if (spans.empty()) return {};
  const double pixel_us = std::ranges::max(spans, {}, &StepSpan::end_us).end_us / kPixels;
  std::vector<WorkloadSpan> timeline;
  std::map<std::string, std::size_t> latest_by_group;
  for (const StepSpan& span : spans) {
    const Step& step = workload.steps[span.step];
    if (!span.communicates && step.delay.count() == 0) continue;
    const PlannedCase& planned = workload.case_of(step);
    const std::string group = span.communicates ? workload.layout_of(planned).name : "";
    const std::string collective(span.communicates ? planned.what.collective->name : "compute");
    const auto [latest, is_first] = latest_by_group.try_emplace(group, timeline.size());
    if (!is_first && std::abs(span.end_us - timeline[latest->second].start_us) < pixel_us) {
      WorkloadSpan& joined = timeline[latest->second];
      joined.duration_us = std::max(joined.duration_us, span.end_us - joined.start_us);
      if (joined.collective != collective) joined.collective = "several";
      ++joined.calls;
      continue;
    }
    latest->second = timeline.size();
    timeline.push_back({group, collective, 1, span.start_us, span.end_us - span.start_us});
  }
  return timeline;
}

}  // namespace collbench
