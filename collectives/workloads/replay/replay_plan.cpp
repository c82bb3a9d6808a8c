#include "collectives/workloads/replay/replay_plan.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "collectives/core/errors.hpp"
#include "collectives/core/text.hpp"
#include "collectives/workloads/collective.hpp"
#include "collectives/workloads/plan/layouts.hpp"
#include "collectives/workloads/replay/call_order.hpp"

namespace collbench {
namespace {

/// Each step has two events on the device.
constexpr double kMostUnsampledSteps = 20'000;
constexpr double kMostSteps = 500'000;
constexpr double kMostCallsInAll = 1e9;

double steps_in(const std::vector<ScriptEntry>& entries, std::uint64_t most_repeats) {
  double steps = 0;
  for (const ScriptEntry& entry : entries) {
    steps += static_cast<double>(std::min(entry.repeat, most_repeats)) *
             (entry.is_block() ? steps_in(entry.entries, most_repeats) : 1);
  }
  return steps;
}

std::uint64_t repeats_that_fit(const std::vector<ScriptEntry>& entries) {
  std::uint64_t repeats = std::uint64_t{1} << 32;
  while (repeats > 1 && steps_in(entries, repeats) > kMostUnsampledSteps) repeats /= 2;
  return repeats;
}

class Planner {
 public:
  Planner(const Script& script, std::span<const int> host_of_rank, std::uint64_t most_repeats)
      : script_(script), host_of_rank_(host_of_rank), most_repeats_(most_repeats) {}

  ReplayPlan plan(CheckMode check) && {
    plan_.workload.name = "the training step";
    add_steps(script_.entries, 1);
    if (std::ranges::all_of(calls_, [](auto& call) { return is_compute(call.what); })) {
      throw UsageError(
          "the step has no communication between ranks. Use more ranks, with --parallel or "
          "--ranks.");
    }
    // Only a workload of several steps is timed pass by pass.
    if (calls_.size() == 1) {
      add_step({replayed_case("compute", {}, 0), calls_[0].layout, calls_[0].queue}, {});
    }
    require_known_queues();
    pair_sends();
    add_cases(check);
    require_no_deadlock();
    return std::move(plan_);
  }

 private:
  Layout resolve(const std::string& name) const {
    const auto listed = script_.groups.find(name);
    if (listed == script_.groups.end()) {
      try {
        return resolve_layout(parse_layout(name), host_of_rank_, script_.parallelism);
      } catch (const UsageError& error) {
        throw UsageError("the workload's groups do not include '{}', and {}", name, error.what());
      }
    }
    return resolve_layout(
        {.kind = LayoutSpec::Kind::listed, .name = name, .groups = listed->second}, host_of_rank_);
  }

  /// The same entry comes again and again, so it is placed once.
  const PlannedCase& place(const ScriptEntry& entry) {
    const auto [known, is_new] = placed_.try_emplace(&entry);
    if (!is_new) return known->second;
    std::vector<Layout>& layouts = plan_.workload.layouts;
    const auto [named, is_first] = layout_places_.try_emplace(entry.group, layouts.size());
    if (is_first) layouts.push_back(resolve(entry.group));
    const Layout& layout = layouts[named->second];
    Case what = entry.what;
    require_fit(what, layout);
    if (const auto extent = what.collective->extent) {
      what.bytes = extent(what, largest_group(layout)).bytes;
    }
    return known->second = {what, named->second, entry.queue};
  }

  void add_steps(const std::vector<ScriptEntry>& entries, double outer_weight) {
    for (const ScriptEntry& entry : entries) {
      if (entry.is_block() && steps_in(entry.entries, 1) == 0) continue;
      const std::uint64_t times = std::min(entry.repeat, most_repeats_);
      for (std::uint64_t time = 0; time < times; ++time) {
        const double weight = outer_weight * double(entry.repeat) / double(times);
        if (entry.is_block()) {
          add_steps(entry.entries, weight);
          continue;
        }
        add_step(place(entry), {0, entry.waits_for, entry.delay, weight}, entry.traced_us);
      }
    }
  }

  void add_step(const PlannedCase& call, Step step, std::optional<double> traced_us = {}) {
    calls_.push_back(call);
    plan_.workload.steps.push_back(std::move(step));
    plan_.traced_us.push_back(traced_us);
  }

  void require_known_queues() const {
    std::set<std::size_t> queues;
    for (const PlannedCase& call : calls_) queues.insert(call.queue);
    for (std::size_t step = 0; step < calls_.size(); ++step) {
      for (const std::size_t queue : plan_.workload.steps[step].waits_for) {
        if (queues.contains(queue)) continue;
        throw UsageError("{} waits for queue {}, which has no call. Correct its waits_for.",
                         describe(step), queue);
      }
    }
  }

  std::string describe(std::size_t step) const {
    const PlannedCase& call = calls_[step];
    const std::string ends = call.what.collective->takes(kOneWay)
                                 ? fmt::format(" from {} to {}", call.what.root, call.what.receiver)
                                 : "";
    return fmt::format("call {} ({}{} in {})", step, call.what.collective->name, ends,
                       plan_.workload.layout_of(call).name);
  }

  void pair_sends() {
    plan_.step_partners.resize(calls_.size());
    std::map<std::tuple<std::size_t, int, int>, std::deque<std::size_t>> unpaired;
    for (std::size_t step = 0; step < calls_.size(); ++step) {
      const Case& what = calls_[step].what;
      if (!what.collective->takes(kOneWay)) continue;
      std::deque<std::size_t>& waiting = unpaired[{calls_[step].layout, what.root, what.receiver}];
      if (waiting.empty() || calls_[waiting.front()].what.collective == what.collective) {
        waiting.push_back(step);
        continue;
      }
      const std::size_t other = waiting.front();
      waiting.pop_front();
      if (calls_[other].what.bytes != what.bytes || calls_[other].what.type != what.type) {
        throw UsageError("{} and {} differ in size or type. Make them equal.", describe(other),
                         describe(step));
      }
      plan_.step_partners[step] = other;
      plan_.step_partners[other] = step;
    }
    for (const auto& [ends, waiting] : unpaired) {
      if (waiting.empty()) continue;
      throw UsageError("the workload would deadlock: {} has no matching send or receive. Add one.",
                       describe(waiting.front()));
    }
  }

  /// A send and its receive must agree on which of their steps is the checked one, so the queue of
  /// the other end tells their cases apart too.
  void add_cases(CheckMode check) {
    Workload& workload = plan_.workload;
    using Key = std::tuple<std::string, std::size_t, std::size_t, std::size_t>;
    std::map<Key, std::size_t> cases;
    for (std::size_t step = 0; step < calls_.size(); ++step) {
      const PlannedCase& call = calls_[step];
      const std::size_t other = plan_.step_partners[step].value_or(step);
      const Key key{case_id(key_of(call.what, workload.layout_of(call).name)), call.queue,
                    calls_[other].queue, check == CheckMode::every ? step : 0};
      const auto [found, is_new] = cases.try_emplace(key, workload.cases.size());
      if (is_new) workload.cases.push_back(call);
      workload.steps[step].case_index = found->second;
    }
    plan_.partners.resize(workload.cases.size());
    for (std::size_t step = 0; step < calls_.size(); ++step) {
      if (const auto other = plan_.step_partners[step]) {
        plan_.partners[workload.steps[step].case_index] = workload.steps[*other].case_index;
      }
    }
  }

  /// Any call may block its rank, on whichever queue it is: NCCL connects two ranks in their first.
  void require_no_deadlock() const {
    const std::vector<RankKind> kinds = rank_kinds(plan_.workload);
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> numbers;  // by step and class
    std::vector<std::map<std::size_t, std::size_t>> steps_by_number(kinds.size());
    std::vector<std::vector<std::size_t>> calls_by_kind(kinds.size());
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
      for (const std::size_t step : kinds[kind].steps) {
        if (is_compute(calls_[step].what)) continue;
        const std::pair call(std::min(step, plan_.step_partners[step].value_or(step)),
                             kinds[kind].group_class.at(calls_[step].layout));
        const std::size_t number = numbers.try_emplace(call, numbers.size()).first->second;
        calls_by_kind[kind].push_back(number);
        steps_by_number[kind][number] = step;
      }
    }
    std::vector<std::string> waits;
    for (const auto [kind, call] :
         order_calls(calls_by_kind, std::vector<bool>(numbers.size())).deadlock) {
      waits.push_back(fmt::format("rank {} waits in {}", kinds[kind].first_rank,
                                  describe(steps_by_number[kind][call])));
    }
    if (waits.empty()) return;
    throw UsageError("the workload would deadlock: {}. Put each receive right after its send.",
                     some_of(waits, 3));
  }

  const Script& script_;
  std::span<const int> host_of_rank_;
  std::uint64_t most_repeats_;
  std::map<const ScriptEntry*, PlannedCase> placed_;
  std::map<std::string, std::size_t> layout_places_;
  std::vector<PlannedCase> calls_;  // by step
  ReplayPlan plan_;
};

/// A rank's place in its group of each layout that it is in.
using Places = std::map<std::size_t, int>;

/// A place matters only at the ends of sends. All others are -1.
std::map<int, Places> places_by_rank(const Workload& workload) {
  std::set<std::pair<std::size_t, int>> ends;
  for (const auto& [what, layout, queue] : workload.cases) {
    if (what.collective->takes(kOneWay)) {
      ends.insert({{layout, what.root}, {layout, what.receiver}});
    }
  }
  std::map<int, Places> all;
  for (std::size_t layout = 0; layout < workload.layouts.size(); ++layout) {
    for (const std::vector<int>& group : workload.layouts[layout].groups) {
      for (int place = 0; const int rank : group) {
        all[rank][layout] = ends.contains({layout, place}) ? place : -1;
        ++place;
      }
    }
  }
  return all;
}

}  // namespace

ReplayPlan plan_replay(const Script& script, std::span<const int> host_of_rank, CheckMode check,
                       std::optional<std::uint64_t> most_repeats) {
  const std::size_t ranks = host_of_rank.size();
  const auto made_for = static_cast<std::size_t>(script.world_size.value_or(int(ranks)));
  if (made_for != ranks && !script.groups.empty()) {
    throw UsageError(
        "the workload's groups are for {}, but the job has {}. Start that number of ranks.",
        counted(made_for, "rank"), ranks);
  }
  const std::uint64_t repeats = most_repeats.value_or(repeats_that_fit(script.entries));
  const double all = steps_in(script.entries, UINT64_MAX);
  const double kept = steps_in(script.entries, repeats);
  if (all > kMostCallsInAll || kept > kMostSteps) {
    throw UsageError(
        "the step is too long. The limit is {:.0f} calls in total, and {:.0f} calls that are run. "
        "Use --sample to run fewer.",
        kMostCallsInAll, kMostSteps);
  }
  ReplayPlan plan = Planner(script, host_of_rank, repeats).plan(check);
  plan.assumptions = script.assumptions;
  if (made_for != ranks) {
    plan.assumptions.push_back(
        fmt::format("The calls of {} are replayed on {}, with the same sizes.",
                    counted(made_for, "rank"), counted(ranks, "rank")));
  }
  if (kept < all) {
    plan.assumptions.push_back(fmt::format(
        "The step is sampled: {:.0f} of its {:.0f} calls are run, and their times are scaled up.",
        kept, all));
  }
  return plan;
}

std::vector<RankKind> rank_kinds(const Workload& workload) {
  std::vector<RankKind> kinds;
  std::map<Places, std::size_t> kind_by_places;
  std::map<int, std::size_t> kind_by_rank;
  for (const auto& [rank, places] : places_by_rank(workload)) {
    const auto [known, is_new] = kind_by_places.try_emplace(places, kinds.size());
    kind_by_rank[rank] = known->second;
    if (!is_new) continue;
    kinds.push_back({rank});
    for (std::size_t step = 0; step < workload.steps.size(); ++step) {
      const PlannedCase& planned = workload.case_of(workload.steps[step]);
      const auto own = places.find(planned.layout);
      if (own != places.end() && is_made_by(planned.what, own->second)) {
        kinds.back().steps.push_back(step);
      }
    }
  }
  std::map<std::set<std::size_t>, std::size_t> classes;
  for (std::size_t layout = 0; layout < workload.layouts.size(); ++layout) {
    for (const std::vector<int>& group : workload.layouts[layout].groups) {
      std::set<std::size_t> members;
      for (const int rank : group) members.insert(kind_by_rank[rank]);
      const std::size_t group_class = classes.try_emplace(members, classes.size()).first->second;
      for (const std::size_t kind : members) {
        kinds[kind].group_class.try_emplace(layout, group_class);
      }
    }
  }
  return kinds;
}

}  // namespace collbench
