#pragma once

#include "collectives/backends/backend.hpp"
#include "collectives/backends/gloo/gloo_context.hpp"

namespace collbench {

std::unique_ptr<Communicator> make_gloo_communicator(std::shared_ptr<gloo::Context> context,
                                                     Device& device);

}  // namespace collbench
