#include "collectives/backends/gloo/gloo_backend.hpp"

#include <gloo/config.h>
#include <gloo/transport/tcp/device.h>

#include "collectives/backends/cpu/arithmetic.hpp"
#include "collectives/backends/cpu/cpu_backend.hpp"
#include "collectives/backends/gloo/gloo_communicator.hpp"
#include "collectives/backends/gloo/gloo_link.hpp"
#include "collectives/core/files.hpp"

namespace collbench {
namespace {

/// Gloo's own time-out would end a hang before the watchdog could say whose it is.
constexpr Seconds kNever = std::chrono::hours(24 * 20);

std::shared_ptr<gloo::transport::Device> open_network(const BackendOptions& options) {
  gloo::transport::tcp::attr choice;
  // PyTorch takes a list here, and spreads its calls over them. One call uses one interface.
  const std::string listed = environment_variable("GLOO_SOCKET_IFNAME").value_or("");
  choice.iface = options.interface.empty() ? listed.substr(0, listed.find(',')) : options.interface;
  // Left to itself Gloo takes whatever the host's name resolves to, often a loopback address.
  if (choice.iface.empty()) choice.hostname = options.address;
  try {
    return gloo::transport::tcp::CreateDevice(choice);
  } catch (const std::exception& error) {
    throw EnvironmentError("Gloo cannot use {}{}: {}. Choose a network interface with --interface.",
                           choice.iface, choice.hostname, error.what());
  }
}

class GlooBackend final : public CpuBackend {
 public:
  GlooBackend(Device& device, const BackendOptions& options, Store& store)
      : CpuBackend(device, options.rank), store_(store), network_(open_network(options)) {}

  Support support(const Request& request) const override {
    Support support = arithmetic_support(request, "Gloo");
    if (request.primitive == Primitive::reduce_scatter) {
      add_emulation(support, "runs as an all_reduce, and each rank keeps only its own block");
    }
    return support;
  }

  Communicator& communicator(const std::vector<int>& ranks, std::uint32_t id) override {
    auto context = connect_gloo(network_, store_, id, rank_among(ranks),
                                static_cast<int>(ranks.size()), deadline_in(kNever));
    return keep(make_gloo_communicator(std::move(context)));
  }

  std::unique_ptr<Link> link(int peer, std::uint32_t id, Deadline deadline) override {
    return make_gloo_link(
        connect_gloo(network_, store_, id, world_rank() < peer ? 0 : 1, 2, deadline));
  }

  void finish() override {}

 private:
  Store& store_;
  std::shared_ptr<gloo::transport::Device> network_;
};

}  // namespace

Availability probe_gloo(const BackendOptions&) {
  return {.versions = {{"gloo", fmt::format("{}.{}.{}", GLOO_VERSION_MAJOR, GLOO_VERSION_MINOR,
                                            GLOO_VERSION_PATCH)}}};
}

std::unique_ptr<Backend> open_gloo(Device& device, const BackendOptions& options, Store& store) {
  return std::make_unique<GlooBackend>(device, options, store);
}

const GlooEntryPoints collbench_gloo_entry_points{probe_gloo, open_gloo};

}  // namespace collbench
