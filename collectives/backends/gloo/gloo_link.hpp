#pragma once

#include "collectives/backends/backend.hpp"
#include "collectives/backends/gloo/gloo_context.hpp"

namespace collbench {

/// Over a context of two ranks.
std::unique_ptr<Link> make_gloo_link(std::shared_ptr<gloo::Context> context);

}  // namespace collbench
