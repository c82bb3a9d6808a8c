#pragma once

#include <memory>

#include "collectives/backends/backend.hpp"

namespace collbench {

Availability probe_gloo(const BackendOptions& options);
std::unique_ptr<Backend> open_gloo(Device& device, const BackendOptions& options, Store& store);

/// The two functions above, for a program that loads them from a module.
struct GlooEntryPoints {
  decltype(&probe_gloo) probe;
  decltype(&open_gloo) open;
};
extern "C" const GlooEntryPoints collbench_gloo_entry_points;

}  // namespace collbench
