#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/control/culprits.hpp"
#include "collectives/control/timings.hpp"

namespace collbench {

/// Why a rank that connected cannot be part of the job.
struct JoinError {
  Finding finding;
  bool differs_from_leader = false;  // in its release or world size; either of them may be wrong
};

/// Decides from what it is told of the ranks when a job has failed. It does no I/O.
///
/// Rank 0's watches everyone. The standby's, on another rank, acts only when rank 0 is lost.
class Watchdog {
 public:
  struct Actions {
    bool ping_ranks = false;  // ask every rank for a heartbeat now
    std::optional<std::string> notice;
    std::optional<EarlyEnd> early_end;
  };

  Watchdog(int world_size, int observer, Timeouts timeouts);

  void joined(int rank, const std::string& host, Seconds now);
  void heard(int rank, const Position& position, Seconds now);
  void failed(int rank, const RankError& error);
  void lost(int rank);
  /// The job ends once the rest have had time to join and be told.
  void reject(const JoinError& join_error, Seconds now);

  bool has_join_errors() const { return !join_errors_.empty(); }
  /// The job starts, without those who have not joined.
  void start(Seconds now);

  Actions check(Seconds now);

  const std::vector<RankState>& ranks() const { return ranks_; }

 private:
  EarlyEnd early_end_of_join_errors() const;
  bool alarmed(Seconds now) const;
  bool all_answered_since(Seconds time) const;
  std::optional<EarlyEnd> find_early_end(Seconds now);
  std::optional<std::string> notice(Seconds now);
  std::vector<RankState> with_silent_since(Seconds time) const;

  int observer_;
  Timeouts timeouts_;
  std::vector<RankState> ranks_;
  std::vector<Seconds> last_heard_;
  std::vector<JoinError> join_errors_;
  std::size_t differing_ranks_ = 0;
  bool started_ = false;
  Seconds last_progress_{0};
  Seconds last_notice_{0};
  std::optional<Seconds> pinged_at_;
};

}  // namespace collbench
