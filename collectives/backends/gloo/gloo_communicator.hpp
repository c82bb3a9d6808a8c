#pragma once

#include "collectives/backends/gloo/gloo_context.hpp"
#include "collectives/core/backend.hpp"

namespace collbench {

std::unique_ptr<Communicator> make_gloo_communicator(std::shared_ptr<gloo::Context> context,
                                                     Device& device);

}  // namespace collbench
