#pragma once

#include <span>
#include <vector>

#include "collectives/analysis/history/reference.hpp"

namespace collbench {

struct Judgement {
  CaseComparison compared;
  const Result* result = nullptr;
  Reference reference;
  /// Its baseline is scaled to this launch, in which the sizes next to it are faster.
  bool is_scaled = false;
  bool is_suspect = false;  // it may fail if measuring it again changes nothing
};

/// Whether two cases are points of one sweep.
bool in_one_sweep(const Judgement& first, const Judgement& second);

/// Judges the cases that both a baseline and a new run have, in their order. A new run's case that
/// was measured again counts by its best time.
std::vector<Judgement> judge_cases(std::vector<CaseHistory> cases, std::span<const RunRole> roles,
                                   const Runs& runs, double threshold);

}  // namespace collbench
