#include "collectives/measure/rank_workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "collectives/reference/hash.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {

namespace {

GroupMember member_of(const OwnGroup& group, const RankResources& resources) {
  return {group.communicator->rank(), group.communicator->size(), resources.capabilities};
}

/// Only two ranks make a one-way call, so they count those apart from the rest of their group.
std::string counter_name(const Case& the_case, const std::string& group) {
  if (!the_case.collective->takes(kOneWay)) return group;
  return fmt::format("{} from {} to {}", group, the_case.root, the_case.receiver);
}

}  // namespace

RankWorkload::RankCase::RankCase(const Case& the_case, std::size_t index, const Layout& layout,
                                 const OwnGroup& group, Queue& queue,
                                 const RankResources& resources, CheckMode check,
                                 std::uint64_t seed)
    : index_(index),
      phases_(resources.device, queue),
      is_local_(the_case.collective->buffer_plan(the_case, member_of(group, resources)).primitive ==
                Primitive::local),
      barriers_(resources.progress.counter(group_name(layout, group.index))),
      context_{the_case,
               member_of(group, resources),
               *group.communicator,
               queue,
               resources.arena,
               resources.store,
               resources.progress,
               is_local_
                   ? uncounted_
                   : resources.progress.counter(counter_name(the_case, barriers_.communicator())),
               phases_,
               check,
               mix(seed, group.index)},
      operation_(the_case.collective->make(context_)) {}

RankWorkload::RankWorkload(const Workload& workload, const std::vector<OwnGroup>& groups,
                           const RankResources& resources, CheckMode check, std::uint64_t seed)
    : workload_(workload), resources_(resources) {
  // The whole workload decides this, and not this rank's part, so that all ranks choose alike.
  const bool has_several_queues = std::ranges::any_of(workload.cases, [&](const PlannedCase& one) {
    return one.queue != workload.cases.front().queue;
  });
  const std::vector<std::uint64_t> seeds = case_seeds(workload, seed);
  std::vector<RankCase*> own_cases(workload.cases.size());
  for (std::size_t index = 0; index < workload.cases.size(); ++index) {
    const auto& [what, layout, number] = workload.cases[index];
    if (groups[layout].communicator == nullptr) continue;
    if (has_several_queues && !queues_[number]) queues_[number] = resources.device.make_queue();
    Queue& queue = has_several_queues ? *queues_[number] : resources.device.main_queue();
    own_cases[index] = &cases_.emplace_back(what, index, workload.layouts[layout], groups[layout],
                                            queue, resources, check, seeds[index]);
    resources.progress.tick();
  }
  if (workload.steps.size() > 1) add_actions(own_cases);
}

void RankWorkload::add_actions(const std::vector<RankCase*>& own_cases) {
  Device& device = resources_.device;
  began_ = device.make_event();
  std::map<std::size_t, const Event*> queue_ends;
  for (std::size_t index = 0; index < workload_.steps.size(); ++index) {
    const Step& step = workload_.steps[index];
    RankCase* const own = own_cases[step.case_index];
    if (own == nullptr || !is_made_by(own->context_.the_case, own->context_.member.rank)) continue;
    std::vector<const Event*> after;
    for (const std::size_t queue : step.waits_for) {
      if (queue_ends.contains(queue)) after.push_back(queue_ends[queue]);
    }
    for (const bool is_delay : {true, false}) {
      if (is_delay && step.delay.count() == 0) continue;
      actions_.push_back({index, own, is_delay, std::exchange(after, {}), device.make_event(),
                          device.make_event()});
    }
    queue_ends[workload_.case_of(step).queue] = actions_.back().end.get();
    own->last_step_ = index;
  }
}

void RankWorkload::barrier() {
  resources_.progress.enter(Phase::calling);
  for (const auto& [number, queue] : queues_) queue->wait();
  Queue& main_queue = resources_.device.main_queue();
  std::set<const CallCounter*> done;
  for (RankCase& own : cases_) {
    if (!done.insert(&own.barriers_).second) continue;
    own.barriers_.issue_and_start();
    own.context_.communicator.barrier(main_queue);
    main_queue.wait();
    own.barriers_.finish_all();
  }
}

void RankWorkload::run_steps(BufferSet set) {
  resources_.device.main_queue().record(*began_);
  for (const auto& [number, queue] : queues_) queue->wait_for(*began_);
  for (const Action& action : actions_) {
    Queue& queue = action.own->context_.queue;
    for (const Event* earlier : action.after) queue.wait_for(*earlier);
    action.calls().issue();
    queue.record(*action.start);
    pending_[&queue].actions.push_back(&action);
    update_progress(&action);  // the call may block
    if (action.is_delay) {
      queue.delay(workload_.steps[action.step].delay);
    } else {
      action.own->operation_->call(action.step == action.own->last_step_ ? set : BufferSet::timed);
    }
    action.calls().mark_returned();
    queue.record(*action.end);
  }
  while (!update_progress()) resources_.device.poll();
  // Some cases count calls of their own inside.
  for (RankCase& own : cases_) own.context_.calls.finish_all();
}

/// Counts the calls that the queues have started and finished. Returns whether all have finished.
bool RankWorkload::update_progress(const Action* being_issued) {
  bool all_finished = true;
  bool is_computing = false;
  for (auto& [queue, pending] : pending_) {
    for (; !pending.actions.empty(); pending.actions.pop_front()) {
      const Action& action = *pending.actions.front();
      if (!pending.first_has_started && !action.start->is_reached()) break;
      if (!std::exchange(pending.first_has_started, true)) action.calls().start();
      if (&action == being_issued || !action.end->is_reached()) break;
      action.calls().finish();
      resources_.progress.tick();
      pending.first_has_started = false;
    }
    all_finished &= pending.actions.empty();
    is_computing |= pending.first_has_started && pending.actions.front()->is_local();
  }
  const Phase phase = is_computing ? Phase::computing : Phase::calling;
  if (phase != resources_.progress.phase()) resources_.progress.enter(phase);
  return all_finished;
}

std::vector<StepSpan> RankWorkload::spans() const {
  std::vector<StepSpan> spans;
  spans.reserve(actions_.size());
  for (const Action& action : actions_) {
    const double start_us = action.start->since(*began_).count();
    spans.push_back({action.step, !action.is_local(), start_us,
                     start_us + action.end->since(*action.start).count()});
  }
  return spans;
}

}  // namespace collbench
