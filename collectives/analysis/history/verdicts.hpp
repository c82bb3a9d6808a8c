#pragma once

#include <optional>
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
  /// Set if it was compared with a slow mode: that mode's time over the fast one's.
  std::optional<double> slow_mode;
};

/// Whether two cases are points of one sweep.
bool in_one_sweep(const Judgement& first, const Judgement& second);

/// Judges the cases that both a baseline and a new run have, in their order.
std::vector<Judgement> judge_cases(std::span<const CaseHistory> cases,
                                   std::span<const RunRole> roles, const Runs& runs,
                                   double threshold);

}  // namespace collbench
