#pragma once

#include <optional>

#include "collectives/results/job_log.hpp"
#include "reporters/readers/pytorch/byte_stream.hpp"

namespace collbench::pytorch {

/// Empty for text that has no line of PyTorch's process groups, of torchrun or of NCCL.
std::optional<JobLog> read_job_log(ByteStream& bytes);

}  // namespace collbench::pytorch
