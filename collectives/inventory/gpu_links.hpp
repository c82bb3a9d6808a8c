#pragma once

#include <span>

#include "collectives/results/hardware.hpp"
#include "collectives/results/verdicts.hpp"

namespace collbench {

/// The bus bandwidth that NVLink, or else PCIe, allows a ring among two or more GPUs. With `nvls`,
/// that of an all_reduce in the switch, where the hardware has it.
Ceiling ceiling_between_gpus(std::span<const GpuState* const> gpus, bool nvls);

}  // namespace collbench
