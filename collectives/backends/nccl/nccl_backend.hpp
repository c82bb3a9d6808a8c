#pragma once

#include <memory>

#include "collectives/backends/backend.hpp"

namespace collbench {

/// Loads the CUDA driver and NCCL and lists the visible GPUs, without making a context on any.
/// CUDA does not survive a fork, so a child of this process must exec before it uses a GPU.
///
/// NCCL logs to the C stream `stdout`, so loading it points that stream at standard error.
/// Descriptor 1 is left alone.
Availability probe_nccl(const BackendOptions& options);

/// Opens this rank's GPU, and involves no other rank. Throws EnvironmentError.
std::unique_ptr<Backend> open_nccl(const BackendOptions& options, Store& store);

}  // namespace collbench
