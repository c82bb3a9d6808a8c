#pragma once

#include <set>
#include <vector>

#include "collectives/analysis/hangs/wait_graph.hpp"
#include "collectives/results/finding.hpp"
#include "collectives/results/postmortem.hpp"

namespace collbench {

/// Why a job has stopped: a finding for each culprit, or else one that names none. A finding whose
/// ranks may not be at fault has the evidence `is_uncertain`. The survivors are the ranks that are
/// known, other than by a readable dump, to have been alive when the job stopped.
std::vector<Finding> blame_stop(const JobCalls& job, const WaitGraph& graph,
                                const std::set<int>& survivors);

/// The calls that ranks are inside, those nearest to the culprits first.
std::vector<JobWait> chain_to(const std::vector<int>& culprits, const JobCalls& job,
                              const WaitGraph& graph);

/// Whether so few ranks are missing that their absence suggests a fault, not uncollected files.
bool are_few(std::size_t missing, int world_size);

}  // namespace collbench
