#pragma once

#include "collectives/backends/gloo/gloo_context.hpp"
#include "collectives/core/backend.hpp"

namespace collbench {

/// Over a context of two ranks.
std::unique_ptr<Link> make_gloo_link(std::shared_ptr<gloo::Context> context);

}  // namespace collbench
