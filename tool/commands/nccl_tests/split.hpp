#pragma once

#include <string>

#include "collectives/launch/launcher.hpp"

namespace collbench {

/// The value of --groups that NCCL_TESTS_SPLIT or NCCL_TESTS_SPLIT_MASK stands for. They split
/// processes, so the ranks that one process starts stay together. Throws UsageError.
std::string groups_of_split(const Environment& environment, int processes, int ranks_per_process);

}  // namespace collbench
