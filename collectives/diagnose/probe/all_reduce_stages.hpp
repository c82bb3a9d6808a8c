#pragma once

#include <optional>
#include <span>
#include <vector>

#include "collectives/measure/case_runner.hpp"

namespace collbench {

// Every rank makes these calls. Only rank 0 needs to know the ranks, and gets the outcome.

struct StageOutcome {
  std::optional<Layout> layout;  // empty when there was nothing to run
  std::vector<Result> results;
  std::vector<PairMeasurement> insides;
  std::vector<Finding> findings;
};

/// Makes room for the stages below, whose sizes may be up to this.
void reserve_all_reduce(Session& session, CaseRunner& runner, std::uint64_t bytes);

/// A checked all_reduce in each host that has several ranks, repeated on those that look slow.
StageOutcome reduce_inside_hosts(Session& session, CaseRunner& runner,
                                 std::span<const RankInfo> roster, std::uint64_t bytes,
                                 double threshold, std::uint64_t seed);

/// A checked all_reduce among the layout's one group, if it has two ranks.
StageOutcome reduce_across(Session& session, CaseRunner& runner, const Layout& layout,
                           std::uint64_t bytes, std::uint64_t seed);

}  // namespace collbench
