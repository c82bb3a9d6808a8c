#pragma once

#include <map>
#include <vector>

#include "collectives/analysis/hangs/job_calls.hpp"
#include "collectives/analysis/hangs/waits.hpp"

namespace collbench {

/// A collective or a transfer at which some rank has stopped, and where its members are.
struct StoppedCall {
  const Group* group = nullptr;
  int first_rank = 0;  // one that is inside it, and that rank's record of it
  const TracedCall* call = nullptr;
  std::vector<int> inside;
  std::vector<int> finished;
  std::vector<int> absent;   // they have not reached it
  std::vector<int> unknown;  // they left no trace
};

struct Stop {
  const TracedCall* call = nullptr;  // null for a rank that has nothing unfinished
  bool is_unstarted = false;         // its GPU has begun none of the unfinished calls
  std::vector<const TracedCall*> unfinished;
};

/// Where each rank of a stopped job is, and who waits for whom.
struct WaitGraph {
  std::map<int, Stop> stops;
  std::vector<StoppedCall> calls;
  Waits waits;
};

WaitGraph wait_graph_of(const JobCalls& job);

/// Whether the graph is more like a moment of a running job than like a job that its culprits have
/// stopped: nobody waits for them, other calls could go on, or more ranks than one fault would
/// explain are just about to finish theirs.
bool looks_like_running(const WaitGraph& graph);

}  // namespace collbench
