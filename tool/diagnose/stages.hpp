#pragma once

#include "tool/job/job.hpp"
#include "tool/options/diagnose_options.hpp"

namespace collbench {

/// One rank's part in a diagnosis, after the hosts have been compared.
void diagnose_cluster(Job& job, const DiagnoseSettings& settings);

}  // namespace collbench
