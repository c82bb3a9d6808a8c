// A wheel carries Gloo with the libraries that it needs, libibverbs among them. If the program were
// linked with those, NCCL would get that copy in place of the host's, which matches its adapters.
// So a wheel's Gloo backend is a module, which is loaded only when it is asked for.
#include "collectives/backends/gloo/gloo_backend.hpp"
#include "collectives/core/installation.hpp"
#include "collectives/core/shared_library.hpp"

namespace collbench {
namespace {

const GlooEntryPoints& load_module() {
  std::string problem;
  const auto module = SharedLibrary::open(own_prefix() / "lib/collbench/gloo/backend.so", problem);
  if (!module) {
    throw EnvironmentError("the Gloo backend cannot be loaded ({}). Reinstall collbench with pip.",
                           problem);
  }
  return *module->require<const GlooEntryPoints>("collbench_gloo_entry_points");
}

}  // namespace

Availability probe_gloo(const BackendOptions& options) {
  try {
    return load_module().probe(options);
  } catch (const EnvironmentError& error) {
    return {.problem = error.what()};
  }
}

std::unique_ptr<Backend> open_gloo(Device& device, const BackendOptions& options, Store& store) {
  return load_module().open(device, options, store);
}

}  // namespace collbench
