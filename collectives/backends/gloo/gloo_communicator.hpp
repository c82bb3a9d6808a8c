#pragma once

#include "collectives/backends/gloo/gloo_context.hpp"
#include "collectives/core/backend.hpp"

namespace collbench {

std::unique_ptr<Communicator> make_gloo_communicator(std::shared_ptr<gloo::Context> context,
                                                     Device& device);

/// Over a context of two ranks.
std::unique_ptr<Link> make_gloo_link(std::shared_ptr<gloo::Context> context);

}  // namespace collbench
