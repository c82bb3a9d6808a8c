#pragma once

#include <nccl.h>

#include <cstddef>
#include <span>
#include <vector>

namespace standin {

using Bytes = std::vector<std::byte>;

std::size_t size_of(ncclDataType_t type);

/// Reduces one input per rank as NCCL's ring does, rounding to the element type at every step.
Bytes reduce(std::span<const Bytes> inputs, ncclDataType_t type, ncclRedOp_t op);

}  // namespace standin
