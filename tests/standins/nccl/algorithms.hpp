#pragma once

#include <functional>
#include <string>

#include "calls.hpp"

/// NCCL_ALGO and NCCL_PROTO. These variables name one algorithm each, such as "tree":
///
///   STANDIN_FAST_ALGORITHM   a call takes 30 ms longer unless this one is forced
///   STANDIN_WRONG_ALGORITHM  it writes no result
///   STANDIN_HUNG_ALGORITHM   it never ends
namespace standin {

/// What the variables force on a communicator that is made now, in lower case. Empty unless
/// NCCL_ALGO is one plain name. Forcing LL128 is a misuse, as this hardware does not support it.
std::string forced_algorithm();

/// The hardware has rings, trees for all_reduce, and NVLS for float32 sums. Before 2.24, NCCL falls
/// back to a ring.
ncclResult_t check_algorithm(const Signature& signature, ncclComm_t comm);

std::function<void()> with_algorithm(ncclComm_t comm, std::function<void()> work);

}  // namespace standin
