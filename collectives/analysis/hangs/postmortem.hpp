#pragma once

#include "collectives/results/job_log.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

/// Names the ranks that hung or slowed a job. Throws UsageError if the files are not of one job.
Report examine_job(JobFiles files);

}  // namespace collbench
