#include "collectives/measure/rank_workload.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectives/reference/hash.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {

namespace {

GroupMember member_of(const OwnGroup& group, const RankResources& resources) {
  return {group.communicator->rank(), group.communicator->size(), resources.capabilities};
}

std::string group_name(const Layout& layout, const OwnGroup& group) {
  return layout.groups.size() == 1 ? layout.name : fmt::format("{}[{}]", layout.name, group.index);
}

/// Only two ranks make a one-way call, so they count those apart from the rest of their group.
std::string counter_name(const Case& the_case, const std::string& group) {
  if (!the_case.collective->takes(kOneWay)) return group;
  return fmt::format("{} from {} to {}", group, the_case.root, the_case.receiver);
}

}  // namespace

RankWorkload::RankStep::RankStep(const Case& the_case, std::size_t index, const Layout& layout,
                                 const OwnGroup& group, Queue& queue,
                                 const RankResources& resources, CheckMode check,
                                 std::uint64_t seed)
    : index_(index),
      phases_(resources.device, queue),
      is_local_(the_case.collective->buffer_plan(the_case, member_of(group, resources)).primitive ==
                Primitive::local),
      barriers_(resources.progress.counter(group_name(layout, group))),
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
      start_(resources.device.make_event()),
      end_(resources.device.make_event()),
      operation_(the_case.collective->make(context_)) {}

RankWorkload::RankWorkload(const Workload& workload, const std::vector<OwnGroup>& groups,
                           const RankResources& resources, CheckMode check, std::uint64_t seed)
    : resources_(resources), is_single_case_(workload.steps.size() == 1) {
  // The whole workload decides this, and not this rank's part, so that all ranks choose alike.
  const bool has_several_queues = std::ranges::any_of(
      workload.steps, [&](const Step& step) { return step.queue != workload.steps.front().queue; });
  const std::vector<std::uint64_t> seeds = step_seeds(workload, seed);
  std::map<std::size_t, const Event*> ends;
  for (std::size_t index = 0; index < workload.steps.size(); ++index) {
    const Step& step = workload.steps[index];
    if (groups[step.layout].communicator == nullptr) continue;
    if (has_several_queues && !queues_[step.queue]) {
      queues_[step.queue] = resources.device.make_queue();
    }
    Queue& queue = has_several_queues ? *queues_[step.queue] : resources.device.main_queue();
    RankStep& own = steps_.emplace_back(step.what, index, workload.layouts[step.layout],
                                        groups[step.layout], queue, resources, check, seeds[index]);
    for (const std::size_t earlier : step.after) {
      if (ends.contains(earlier)) own.after_.push_back(ends[earlier]);
    }
    ends[index] = own.end_.get();
  }
}

void RankWorkload::barrier() {
  resources_.progress.enter(Phase::calling);
  for (const auto& [number, queue] : queues_) queue->wait();
  Queue& main_queue = resources_.device.main_queue();
  for (auto step = steps_.begin(); step != steps_.end(); ++step) {
    const auto has_same_group = [&](const RankStep& other) {
      return &other.barriers_ == &step->barriers_;
    };
    if (std::any_of(steps_.begin(), step, has_same_group)) continue;
    step->barriers_.issue_and_start();
    step->context_.communicator.barrier(main_queue);
    main_queue.wait();
    step->barriers_.finish_all();
  }
}

void RankWorkload::run_steps(BufferSet set) {
  for (RankStep& step : steps_) {
    Queue& queue = step.context_.queue;
    for (const Event* earlier : step.after_) queue.wait_for(*earlier);
    step.context_.calls.issue();
    queue.record(*step.start_);
    pending_[&queue].steps.push_back(&step);
    update_progress(&step);  // the call may block
    step.operation_->call(set);
    step.context_.calls.mark_returned();
    queue.record(*step.end_);
  }
  while (!update_progress()) resources_.device.poll();
  // Some steps count calls of their own inside.
  for (RankStep& step : steps_) step.context_.calls.finish_all();
}

/// Counts the steps that the queues have started and finished. Returns whether all have finished.
bool RankWorkload::update_progress(const RankStep* being_issued) {
  bool all_finished = true;
  bool is_computing = false;
  for (auto& [queue, pending] : pending_) {
    for (; !pending.steps.empty(); pending.steps.pop_front()) {
      RankStep& step = *pending.steps.front();
      if (!pending.first_has_started && !step.start_->is_reached()) break;
      if (!std::exchange(pending.first_has_started, true)) step.context_.calls.start();
      if (&step == being_issued || !step.end_->is_reached()) break;
      step.context_.calls.finish();
      resources_.progress.tick();
      pending.first_has_started = false;
    }
    all_finished &= pending.steps.empty();
    is_computing |= pending.first_has_started && pending.steps.front()->is_local_;
  }
  const Phase phase = is_computing ? Phase::computing : Phase::calling;
  if (phase != resources_.progress.phase()) resources_.progress.enter(phase);
  return all_finished;
}

}  // namespace collbench
