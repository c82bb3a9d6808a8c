#pragma once

#include "tool/diagnose/settings.hpp"
#include "tool/job/job.hpp"

namespace collbench {

/// One rank's part in a diagnosis, after the hosts have been compared.
void diagnose_cluster(Job& job, const DiagnoseSettings& settings);

}  // namespace collbench
