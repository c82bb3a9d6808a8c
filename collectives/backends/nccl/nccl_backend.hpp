#pragma once

#include <memory>

#include "collectives/backends/backend.hpp"

namespace collbench {

/// Loads the CUDA driver and NCCL and lists the visible GPUs, without making a context on any.
/// CUDA does not survive a fork, so a child of this process must exec before it uses a GPU.
///
/// NCCL may print to the C stream `stdout`, so loading it points that stream at standard error.
/// Descriptor 1 is left alone.
Availability probe_nccl(const BackendOptions& options);

// These involve no other rank, and throw EnvironmentError.
std::unique_ptr<Device> open_cuda_device(const BackendOptions& options);
std::unique_ptr<Backend> open_nccl(Device& device, const BackendOptions& options, Store& store);

}  // namespace collbench
