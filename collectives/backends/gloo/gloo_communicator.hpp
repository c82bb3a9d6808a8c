#pragma once

#include "collectives/backends/backend.hpp"
#include "collectives/backends/gloo/gloo_context.hpp"

namespace collbench {

/// Gloo's calls all block. On any queue but the main one, a thread of the communicator makes them.
std::unique_ptr<Communicator> make_gloo_communicator(std::shared_ptr<gloo::Context> context);

}  // namespace collbench
