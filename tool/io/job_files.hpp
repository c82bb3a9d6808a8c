#pragma once

#include <string>
#include <vector>

#include "collectives/results/job_log.hpp"

namespace collbench {

/// Reads the dumps, traces and logs of a PyTorch job, gzipped or not, on all cores. A file that
/// cannot be read is a damaged dump if it is named like the other dumps. Any other is passed over
/// with a note. It is a UsageError if a named file cannot be opened, or if nothing can be read.
JobFiles read_job_files(const std::vector<std::string>& files_or_folders);

}  // namespace collbench
