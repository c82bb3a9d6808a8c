#pragma once

#include <vector>

#include "collectives/results/job_log.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// The number of ranks: as stated, or else the fewest that the files allow. Throws UsageError if
/// they disagree.
int world_size_of(const JobFiles& files);

/// The ranks whose host is known.
std::vector<RankInfo> roster_of(const JobFiles& files, int world_size);

/// For each rank its latest trace of this kind, or null. Throws UsageError for two dumps of one
/// rank that are of different jobs.
std::vector<Trace*> traces_by_rank(JobFiles& files, TraceKind kind, int world_size);

}  // namespace collbench
