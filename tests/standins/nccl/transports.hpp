#pragma once

#include "communicator.hpp"

namespace standin {

/// Logs what NCCL would while it connects a communicator to its neighbours, which it does at the
/// first call, and fails as it would at a host's limits. The data takes the mesh in any case.
ncclResult_t connect_transports(ncclComm_t comm);

}  // namespace standin
