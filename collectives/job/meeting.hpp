#pragma once

#include <optional>

#include "collectives/job/rank.hpp"

namespace collbench {

/// A failure that needs no further analysis: rank 0 has found it, or every rank has.
struct KnownFailure {
  EarlyEnd end;
};

inline KnownFailure known_failure(const RankError& error) {
  return {{{make_finding(error.reason, {{"error", error.message}})}}};
}

/// How the processes of one launch find each other, and learn whether they are the ranks or the
/// parents of the ranks.
class Meeting {
 public:
  Meeting(const RankSetup& setup, Session& session) : setup_(setup), session_(session) {}

  /// Returns when all have joined. Throws KnownFailure.
  void join(const BackendOptions& options);

  /// What this process has to start once the session has ended; empty when it is a rank itself.
  std::optional<OwnRanks> agree_on_own_ranks();

 private:
  const RankSetup& setup_;
  Session& session_;
  const Launch& launch_ = setup_.launch;
  bool loopback_only_ = false;
  bool has_started_mpi_ = false;
};

}  // namespace collbench
