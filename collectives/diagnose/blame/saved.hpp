#pragma once

#include <optional>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// The verdict on saved diagnoses, or on logs and reports of runs between two hosts each. Without
/// a threshold, a saved diagnosis keeps its own, and so too without a `fabric`. Throws UsageError
/// when none holds a pair.
Report diagnose_saved(std::vector<Report> reports, std::optional<double> threshold,
                      const std::optional<Topology>& fabric = {});

}  // namespace collbench
