#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "collectives/backends/backend.hpp"
#include "collectives/devices/arena.hpp"
#include "collectives/workloads/operation.hpp"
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

/// The steps of a workload that one rank takes part in, with their buffers and queues.
class RankWorkload {
 public:
  /// `groups` has one entry for each layout.
  RankWorkload(const Workload& workload, const std::vector<OwnGroup>& groups,
               const RankResources& resources, CheckMode check, std::uint64_t seed);

  class RankStep {
   public:
    RankStep(const Case& the_case, std::size_t index, const Layout& layout, const OwnGroup& group,
             Queue& queue, const RankResources& resources, CheckMode check, std::uint64_t seed);

    /// Of its latest run, in a workload of several steps.
    Microseconds duration() const { return end_->since(*start_); }

    std::size_t index() const { return index_; }  // in the workload
    PhaseClock& phases() { return phases_; }
    Operation& operation() { return *operation_; }

   private:
    friend class RankWorkload;

    std::size_t index_;
    PhaseClock phases_;
    bool is_local_;
    CallCounter uncounted_{""};  // no other rank makes a local step's calls
    CallCounter& barriers_;
    OperationContext context_;
    std::vector<const Event*> after_;
    std::unique_ptr<Event> start_;
    std::unique_ptr<Event> end_;
    std::unique_ptr<Operation> operation_;
  };

  std::deque<RankStep>& steps() { return steps_; }

  /// Waits for the queued work, and then for the other ranks of each group.
  void barrier();

  /// Runs each step once. A single case is only queued, so that calls can follow without a pause.
  void run(BufferSet set) {
    if (!is_single_case_) return run_steps(set);
    RankStep& step = steps_.front();
    step.context_.calls.issue_and_start();
    step.operation_->call(set);
  }

  /// Counts the launch of a graph that holds the single case.
  void count_launch() { steps_.front().context_.calls.issue_and_start(); }

 private:
  /// The steps of one queue that have been issued and have not finished.
  struct Pending {
    std::deque<RankStep*> steps;
    bool first_has_started = false;
  };

  void run_steps(BufferSet set);
  bool update_progress(const RankStep* being_issued = nullptr);

  RankResources resources_;
  bool is_single_case_;
  std::map<std::size_t, std::unique_ptr<Queue>> queues_;  // none when the main one is enough
  std::deque<RankStep> steps_;
  std::map<const Queue*, Pending> pending_;
};

}  // namespace collbench
