#pragma once

#include <string>
#include <vector>

#include "collectives/results/job_log.hpp"

namespace collbench {

/// Reads the dumps, traces and logs of a PyTorch job, gzipped or not, on all cores. A file that
/// cannot be read is a damaged dump if it is named like the other dumps. Any other is passed over
/// if it was found in a folder, and else is a UsageError.
JobFiles read_job_files(const std::vector<std::string>& files_or_folders);

}  // namespace collbench
