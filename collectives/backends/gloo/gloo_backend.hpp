#pragma once

#include <memory>

#include "collectives/backends/backend.hpp"

namespace collbench {

Availability probe_gloo(const BackendOptions& options);
std::unique_ptr<Backend> open_gloo(Device& device, const BackendOptions& options, Store& store);

}  // namespace collbench
