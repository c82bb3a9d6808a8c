#pragma once

#include "collectives/job/job.hpp"

namespace collbench {

/// On all ranks: puts what their libraries have connected into the report, host by host, with a
/// warning if RDMA was expected and not used.
void report_transports(const Job& job, bool rdma_is_expected);

}  // namespace collbench
