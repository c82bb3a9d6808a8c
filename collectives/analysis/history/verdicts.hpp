#pragma once

#include <span>
#include <vector>

#include "collectives/analysis/history/reference.hpp"

namespace collbench {

struct Judgement {
  CaseComparison compared;
  const Result* result = nullptr;
  Reference reference;
  /// A case that is slower than this is worth measuring again: it may fail if it stays so.
  double suspect_limit_us = 0;
};

/// Judges the cases that both a baseline and a new run have. A new run's case that was measured
/// again counts by its best time.
std::vector<Judgement> judge_cases(std::vector<CaseHistory> cases, std::span<const RunRole> roles,
                                   const Runs& runs, double threshold);

}  // namespace collbench
