#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectives/analysis/hangs/job_calls.hpp"
#include "collectives/workloads/case.hpp"

namespace collbench {

/// One call of a real job, with each traced member's record of it.
struct MatchedCall {
  const Group* group = nullptr;
  Case what;                                 // a transfer between two ranks is a send
  std::map<int, const TracedCall*> records;  // by rank
  std::size_t level = 0;                     // its place in an order that all ranks agree with

  /// Equal for calls that could be the same one of another step, or of another group.
  std::uint64_t signature() const;
};

/// One step of a real job.
struct TracedStep {
  std::vector<MatchedCall> calls;
  /// Each traced rank's calls, in its own order.
  std::map<int, std::vector<std::size_t>> calls_by_rank;
  std::map<int, TimeSpan> span_by_rank;  // by the rank's own clock
  std::vector<std::string> assumptions;
};

/// In the group's order. Calls that name no group are taken to be the whole job's. Throws
/// UsageError if the members cannot be known.
std::vector<int> members_of(const JobCalls& job, const Group& group);

/// When the call ran, if the file says.
std::optional<TimeSpan> span_of(const TracedCall& call);

/// Throws UsageError if the files lack the sizes, or if the calls would deadlock.
TracedStep typical_step(const JobCalls& job);

}  // namespace collbench
