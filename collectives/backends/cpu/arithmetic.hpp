#pragma once

#include <cstddef>
#include <string>

#include "collectives/backends/backend.hpp"

namespace collbench {

/// Sets `out[i] = left[i] op right[i]`. `out` may be either input.
using Combine = void (*)(void* out, const void* left, const void* right, std::size_t count);

/// A mean combines like a sum. float8 is not offered.
Combine combiner(DataType type, ReduceOp op);

/// Turns sums into means, if that is the op. Integers truncate toward zero.
void finish_reduction(std::byte* elements, std::size_t count, DataType type, ReduceOp op,
                      int ranks);

/// What a library with no mean and no narrow floats makes of a request's type and op.
Support arithmetic_support(const Request& request, std::string_view library);

/// Marks `support` as emulated in one more way, unless it cannot run at all.
void add_emulation(Support& support, std::string_view how);

}  // namespace collbench
