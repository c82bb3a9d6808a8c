#pragma once

#include <optional>
#include <vector>

#include "collectives/analysis/hangs/job_calls.hpp"

namespace collbench {

/// What the dumps show of when they were taken. They hold no time of their own, and those of a
/// running job have unfinished calls just as a hung job's do.
struct DumpMoments {
  /// Ranks that had not issued a call which a peer has finished: the job went on after their dump.
  std::vector<int> outdated;
  /// The same, where that call is the peer's last on Gloo, which records a failed call as finished.
  std::vector<int> outdated_or_awaited;
  bool has_rank_behind = false;   // it has not issued a collective that a peer has
  bool were_most_active = false;  // they had finished a call just before their dump
  /// From a rank's last call to its file's time. Empty if that time cannot be the dump's own.
  std::optional<double> quiet_s;
  bool is_fresh = false;       // the job has often been quiet for about as long
  bool has_timed_out = false;  // it was quiet for as long as PyTorch waits
};

DumpMoments dump_moments(const JobCalls& job);

/// The ranks whose last call is far older than most ranks'. Their dumps may be left over from an
/// earlier attempt, or their clocks may be behind. Takes a trace or null for every rank.
std::vector<int> ranks_with_old_calls(std::span<Trace* const> traces);

/// Those of the ranks that cannot have run with the other ranks: one side has finished a collective
/// that the other has not issued.
std::vector<int> inconsistent_ranks(const std::vector<int>& ranks, const JobCalls& job);

/// Whether this may be a failed call that is recorded as finished.
bool may_have_failed(const Trace& trace, const TracedCall& call);

}  // namespace collbench
