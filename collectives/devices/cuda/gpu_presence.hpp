#pragma once

#include <filesystem>

#include "collectives/devices/gpu.hpp"

namespace collbench {

/// From CUDA_VISIBLE_DEVICES and the files under `root`.
GpuAllocation gpu_allocation(const std::filesystem::path& root);

/// Whether this process was meant to have an NVIDIA GPU, judged without the driver from the files
/// under `root`. A container or job that was given none has none, whatever the machine holds.
bool was_given_a_gpu(const std::filesystem::path& root);

}  // namespace collbench
