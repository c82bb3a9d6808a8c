#include "collectives/workloads/replay/prediction.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {
namespace {

/// Where a group's traffic goes.
struct Reach {
  int ranks = 0;
  int ranks_per_host = 0;

  bool spans_hosts() const { return ranks > ranks_per_host; }
  bool operator==(const Reach&) const = default;
};

/// Of the layout's first group, with consecutive ranks on each host.
Reach reach_of(const Layout& layout, int host_size) {
  const std::vector<int>& group = layout.groups.front();
  const auto on_first_host = [&](int rank) {
    return rank / host_size == group.front() / host_size;
  };
  return {int(group.size()), int(std::ranges::count_if(group, on_first_host))};
}

int ranks_per_host(const Report& report) {
  if (report.ranks.empty()) return std::max(report.run.world_size.value_or(1), 1);
  return int(std::ranges::count(report.ranks, report.ranks.front().host, &RankInfo::host));
}

struct Curve {
  const Collective* collective = nullptr;
  CaseKey key;
  Reach reach;
  std::map<std::uint64_t, double> time_us_by_bytes;
};

std::vector<Curve> curves_in(std::span<const Report> reports) {
  std::vector<Curve> curves;
  for (const Report& report : reports) {
    std::map<std::string, Curve> own;
    for (const Result& result : report.results) {
      const CaseKey& key = result.key;
      const Collective* collective = find_named(all_other_steps(), key.collective);
      if (collective == nullptr) collective = find_named(all_collectives(), key.collective);
      const int ranks = result.group_size.value_or(report.run.world_size.value_or(0));
      if (!is_timed(result) || collective == nullptr || collective->family == Family::training ||
          ranks < 2 || key.data == "edge") {
        continue;
      }
      Curve& curve = own[sweep_id(key)];
      if (curve.collective == nullptr) {
        const auto layout = std::ranges::find(report.layouts, key.layout, &Layout::name);
        const bool is_listed = layout != report.layouts.end() && largest_group(*layout) > 0 &&
                               !layout->groups.front().empty();
        curve = {collective, key,
                 is_listed ? reach_of(*layout, ranks_per_host(report))
                           : Reach{ranks, std::min(ranks, ranks_per_host(report))}};
      }
      curve.time_us_by_bytes[key.bytes.value_or(0)] = result.time_us.typical().value_or(0);
    }
    for (auto& [id, curve] : own) curves.push_back(std::move(curve));
  }
  return curves;
}

/// Time grows in a straight line between two sizes, and at the last one's bandwidth beyond it.
double time_us_at(const Curve& curve, double bytes, std::vector<std::string>& guesses) {
  const auto& points = curve.time_us_by_bytes;
  const auto above = points.lower_bound(static_cast<std::uint64_t>(bytes));
  if (above == points.begin()) {
    if (double(above->first) > bytes) guesses.push_back("below " + format_bytes(above->first));
    return above->second;
  }
  const auto [low_bytes, low_us] = *std::prev(above);
  if (above == points.end()) {
    guesses.push_back("beyond " + format_bytes(low_bytes));
    return low_us * bytes / std::max(double(low_bytes), 1.0);
  }
  return low_us +
         (above->second - low_us) * (bytes - double(low_bytes)) / double(above->first - low_bytes);
}

/// The collective of `run` that moves data as this one does.
std::string_view measured_as(const Collective& collective) {
  if (collective.takes(kOneWay) || collective.name == "send_recv_pairs") return "send_recv";
  return collective.name;
}

CallTimes predict_case(const Case& what, const Layout& layout, Reach reach,
                       const std::vector<Curve>& curves) {
  if (is_compute(what)) return {0.0};
  const auto is_same_call = [&](const Curve& curve) {
    return measured_as(*curve.collective) == measured_as(*what.collective);
  };
  const Curve& curve = *std::ranges::max_element(curves, {}, [&](const Curve& one) {
    return std::tuple(what.bytes == 0 || one.key.bytes.has_value(),
                      one.reach.spans_hosts() == reach.spans_hosts(), is_same_call(one),
                      one.reach.ranks_per_host == reach.ranks_per_host,
                      -std::abs(one.reach.ranks - reach.ranks), one.key.layout == layout.name,
                      one.key.dtype == name_of(what.type), one.key.op.value_or("sum") == "sum",
                      one.time_us_by_bytes.size());
  });
  std::vector<std::string> guesses;
  if (!is_same_call(curve)) guesses.push_back(fmt::format("from {}", curve.collective->name));
  if (curve.reach != reach) {
    guesses.push_back(fmt::format("from {} ({}, {} per host)", curve.key.layout,
                                  counted(std::size_t(curve.reach.ranks), "rank"),
                                  curve.reach.ranks_per_host));
  }
  // Equal bus bandwidth is what the links would give both.
  const double more_traffic =
      what.collective->bus_factor(reach.ranks) / curve.collective->bus_factor(curve.reach.ranks);
  CallTimes times{time_us_at(curve, double(what.bytes) * more_traffic, guesses)};
  if (!guesses.empty()) times.extrapolation = join_words(guesses);
  return times;
}

/// The clocks of one kind of rank. Its calls between hosts share the adapters, so they take turns
/// even on different queues, and so do its calls inside a host.
struct RankClocks {
  std::map<std::size_t, double> queues_us;
  std::array<double, 2> links_us{};
  std::vector<StepSpan> spans;
};

std::vector<RankClocks> simulate(const ReplayPlan& plan, const std::vector<CallTimes>& times,
                                 const std::vector<Reach>& reaches) {
  const Workload& workload = plan.workload;
  const std::vector<RankKind> kinds = rank_kinds(workload);
  std::vector<RankClocks> ranks(kinds.size());
  std::vector<std::vector<RankClocks*>> makers(workload.steps.size());
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    for (const std::size_t step : kinds[kind].steps) makers[step].push_back(&ranks[kind]);
  }
  for (std::size_t index = 0; index < workload.steps.size(); ++index) {
    // A send and its receive are one transfer, which happens where the later of them stands.
    std::set<std::size_t> together{index, plan.step_partners[index].value_or(index)};
    if (*together.rbegin() != index) continue;
    const PlannedCase& planned = workload.case_of(workload.steps[index]);
    const bool communicates = !is_compute(planned.what);
    const std::size_t link = reaches[planned.layout].spans_hosts() ? 1 : 0;
    double start_us = 0;
    for (const std::size_t own : together) {
      const Step& step = workload.steps[own];
      for (RankClocks* rank : makers[own]) {
        double& clock_us = rank->queues_us[workload.case_of(step).queue];
        for (const std::size_t queue : step.waits_for) {
          clock_us = std::max(clock_us, rank->queues_us[queue]);
        }
        rank->spans.push_back({own, false, clock_us, clock_us + step.delay.count()});
        clock_us += step.delay.count();
        start_us = std::max({start_us, clock_us, rank->links_us.at(link)});
      }
    }
    if (!communicates) continue;
    const double end_us = start_us + times[workload.steps[index].case_index].in_step_us.value_or(0);
    for (const std::size_t own : together) {
      const Step& step = workload.steps[own];
      for (RankClocks* rank : makers[own]) {
        double& clock_us = rank->queues_us[workload.case_of(step).queue];
        const double began_us = std::max(clock_us, rank->links_us.at(link));
        rank->spans.push_back({own, true, began_us, end_us});
        clock_us = rank->links_us.at(link) = end_us;
      }
    }
  }
  return ranks;
}

}  // namespace

Prediction predict(const ReplayPlan& plan, std::span<const Report> reports) {
  const std::vector<Curve> curves = curves_in(reports);
  if (curves.empty()) {
    throw UsageError("it has no timed collective between ranks. Use a report of 'collbench run'.");
  }
  int host_size = 1;
  for (const Report& report : reports) host_size = std::max(host_size, ranks_per_host(report));
  std::vector<Reach> reaches;
  reaches.reserve(plan.workload.layouts.size());
  for (const Layout& layout : plan.workload.layouts) reaches.push_back(reach_of(layout, host_size));

  Prediction prediction{.assumption = fmt::format("As in the measured run, a host has {}. Calls "
                                                  "that use the same links run one after another.",
                                                  counted(std::size_t(host_size), "rank"))};
  for (const PlannedCase& planned : plan.workload.cases) {
    prediction.cases.push_back(predict_case(planned.what, plan.workload.layout_of(planned),
                                            reaches[planned.layout], curves));
  }
  const std::vector<RankClocks> ranks = simulate(plan, prediction.cases, reaches);
  for (const RankClocks& rank : ranks) {
    const PassTimes own = pass_times(plan.workload, rank.spans);
    prediction.step.total_us = std::max(prediction.step.total_us, own.total_us);
    prediction.step.communication_us += own.communication_us / double(ranks.size());
  }
  prediction.spans = ranks.front().spans;
  return prediction;
}

}  // namespace collbench
