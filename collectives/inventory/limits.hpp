#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// What a job asks of each of its processes.
struct JobSize {
  int world_size = 1;
  bool uses_shared_memory = false;
  bool connects_gpus = false;  // through NCCL, whose guide advises higher limits
  bool may_use_rdma = false;
};

/// A limit of this process that may be too low for its job.
struct LowLimit {
  std::string name;  // as users know it
  bool is_in_bytes = false;
  std::uint64_t left = 0;
  std::uint64_t wanted = 0;
  bool is_used_up = false;
  bool is_advised = false;  // the library's guide asks for `wanted`, so less is a warning
};
void fields(auto& wire, LowLimit& it) {
  wire(it.name, it.is_in_bytes, it.left, it.wanted, it.is_used_up, it.is_advised);
}

std::vector<LowLimit> low_limits(JobSize job);

/// The size of /dev/shm, unless it has no limit.
std::optional<std::uint64_t> shared_memory_bytes();
/// How much memory this process may pin, if that is less than NCCL may need for RDMA.
std::optional<std::uint64_t> low_memlock_bytes(const std::filesystem::path& root = "/");

/// Adds a finding for each limit, or the rank to the finding that is there.
void note_low_limits(Report& report, const std::vector<LowLimit>& limits, int rank);

/// A library that meets a limit may crash, hang or report a dead peer. So if the job has failed in
/// such a way, the low limits become its errors. Those failures become warnings, and drain no host.
/// The same goes for a limit that the library says it has reached. `own` are the limits of `rank`,
/// as they are now.
void blame_low_limits(Report& report, const std::vector<LowLimit>& own = {}, int rank = 0);

}  // namespace collbench
