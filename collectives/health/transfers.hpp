#pragma once

#include "collectives/health/host_monitor.hpp"

namespace collbench {

// The tests that move data. Each is a `collbench run` in processes of its own, and adds its results
// to the host's report. An error names the host only when the host is at fault for it.

/// Over all visible GPUs, or on the CPU backend.
void test_all_reduce(Report& report, const HealthSettings& settings, const BackendProbe& backend,
                     Deadline deadline);

/// Through each RDMA port that NCCL may use, all at once. Two ranks on the port's nearest GPU act
/// as different hosts, so the data leaves and comes back through that port's adapter.
void test_adapters(Report& report, const HealthSettings& settings, Deadline deadline);

}  // namespace collbench
