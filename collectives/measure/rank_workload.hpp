#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/devices/arena.hpp"
#include "collectives/workloads/operation.hpp"
#include "collectives/workloads/pass_times.hpp"
#include "collectives/workloads/workload.hpp"

namespace collbench {

/// This rank's place in a layout.
struct OwnGroup {
  std::size_t index = 0;
  Communicator* communicator = nullptr;  // null when the rank is in none of the groups
};

/// What a rank runs its workloads with.
struct RankResources {
  Device& device;
  const Capabilities& capabilities;
  Arena& arena;
  Store& store;
  Progress& progress;
};

/// The part of a workload that one rank takes, with its buffers and queues.
class RankWorkload {
 public:
  /// `groups` has one entry for each layout.
  RankWorkload(const Workload& workload, const std::vector<OwnGroup>& groups,
               const RankResources& resources, CheckMode check, std::uint64_t seed);

  class RankCase {
   public:
    RankCase(const Case& the_case, std::size_t index, const Layout& layout, const OwnGroup& group,
             Queue& queue, const RankResources& resources, CheckMode check, std::uint64_t seed);

    std::size_t index() const { return index_; }  // in the workload
    PhaseClock& phases() { return phases_; }
    Operation& operation() { return *operation_; }

   private:
    friend class RankWorkload;

    std::size_t index_;
    PhaseClock phases_;
    bool is_local_;
    CallCounter uncounted_{""};  // no other rank makes a local case's calls
    CallCounter& barriers_;
    OperationContext context_;
    std::unique_ptr<Operation> operation_;
    std::size_t last_step_ = 0;
  };

  std::deque<RankCase>& cases() { return cases_; }

  /// Waits for the queued work, and then for the other ranks of each group.
  void barrier();

  /// Runs each step once. A single one is only queued, so that calls can follow without a pause.
  void run(BufferSet set) {
    if (workload_.steps.size() > 1) return run_steps(set);
    RankCase& only = cases_.front();
    only.context_.calls.issue_and_start();
    only.operation_->call(set);
  }

  /// Counts the launch of a graph that holds the single case.
  void count_launch() { cases_.front().context_.calls.issue_and_start(); }

  /// Of the latest run of several steps.
  std::vector<StepSpan> spans() const;

 private:
  /// A step's call, or the delay before it.
  struct Action {
    std::size_t step;
    RankCase* own;
    bool is_delay;
    std::vector<const Event*> after;
    std::unique_ptr<Event> start;
    std::unique_ptr<Event> end;

    bool is_local() const { return is_delay || own->is_local_; }
    CallCounter& calls() const { return is_delay ? own->uncounted_ : own->context_.calls; }
  };

  /// The actions of one queue that have been issued and have not finished.
  struct Pending {
    std::deque<const Action*> actions;
    bool first_has_started = false;
  };

  void add_actions(const std::vector<RankCase*>& own_cases);
  void run_steps(BufferSet set);
  bool update_progress(const Action* being_issued = nullptr);

  const Workload& workload_;
  RankResources resources_;
  std::map<std::size_t, std::unique_ptr<Queue>> queues_;  // none when the main one is enough
  std::deque<RankCase> cases_;
  std::vector<Action> actions_;
  std::unique_ptr<Event> began_;
  std::map<const Queue*, Pending> pending_;
};

}  // namespace collbench
