#include "collectives/inventory/gpu_links.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/inventory/pci.hpp"

namespace collbench {
namespace {

using Gpus = std::span<const GpuState* const>;

/// NCCL's own figures for what a link carries after the protocol's overhead, and for how well the
/// switch reduces (graph/topo.h and graph/tuning.cc).
struct NvlinkGeneration {
  int first_compute_capability;
  int last_compute_capability;
  double link_gbytes_s;
  double nvls_efficiency = 0;
};

constexpr auto kGenerations = std::to_array<NvlinkGeneration>(
    {{60, 69, 18}, {70, 80, 20}, {86, 86, 12}, {90, 99, 20.6, 0.85}, {100, 109, 40.1, 0.74}});

/// NVLS gains no more on larger groups, by the published figures for whole racks.
constexpr std::size_t kLargestNvlsGain = 8;

const GpuState* gpu_at(Gpus gpus, const std::string& address) {
  const auto found =
      std::ranges::find_if(gpus, [&](const GpuState* gpu) { return gpu->pci.address == address; });
  return found == gpus.end() ? nullptr : *found;
}

/// Of GPUs that are wired to each other: the fewest links that one has to the rest, or 0 unless
/// the links join them all.
int direct_links(Gpus gpus) {
  std::vector<const GpuState*> reached{gpus.front()};
  int fewest = gpus.front()->nvlinks.active;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    int links = 0;
    for (const std::string& address : reached[next]->nvlinks.peers) {
      const GpuState* peer = gpu_at(gpus, address);
      if (peer == nullptr) continue;
      ++links;
      append_once(reached, peer);
    }
    fewest = std::min(fewest, links);
  }
  return reached.size() == gpus.size() ? fewest : 0;
}

/// The best GPU's, so that one with links down does not lower the ceiling that would show it.
int links_to_switch(Gpus gpus) {
  int most = 0;
  for (const GpuState* gpu : gpus) {
    if (gpu->nvlinks.to_switch) most = std::max(most, gpu->nvlinks.active);
  }
  return most;
}

Ceiling over_pcie(Gpus gpus) {
  const auto rate = [](const GpuState* gpu) {
    return pcie_gbytes_s(gpu->pci.max_generation, gpu->pci.max_width);
  };
  const GpuState* slowest = std::ranges::min(gpus, {}, rate);
  if (!rate(slowest)) return {.basis = "the GPUs' links could not be read"};
  return {rate(slowest), Bottleneck::pcie,
          fmt::format("PCIe Gen{} x{} for each GPU", slowest->pci.max_generation.value_or(0),
                      slowest->pci.max_width.value_or(0))};
}

}  // namespace

Ceiling ceiling_between_gpus(Gpus gpus, bool nvls) {
  if (std::set(gpus.begin(), gpus.end()).size() < gpus.size()) {
    return {.basis = "several ranks share a GPU"};
  }
  const int switched = links_to_switch(gpus);
  const int links = switched > 0 ? switched : direct_links(gpus);
  if (links == 0) return over_pcie(gpus);

  const int capability = gpus.front()->compute_capability.value_or(0);
  const auto* const generation = std::ranges::find_if(kGenerations, [&](const auto& row) {
    return capability >= row.first_compute_capability && capability <= row.last_compute_capability;
  });
  if (generation == kGenerations.end()) {
    return {.basis = "the rate of this GPU's NVLink is not known"};
  }

  std::string basis = fmt::format("{} of {} GB/s for each GPU",
                                  counted(std::size_t(links), "NVLink"), generation->link_gbytes_s);
  const auto size = double(std::min(gpus.size(), kLargestNvlsGain));
  double gain = generation->nvls_efficiency * 2 * (size - 1) / (size + 1);
  if (nvls && switched > 0 && gain > 1) {
    basis += fmt::format(", times {:.3g} for NVLS", gain);
  } else {
    gain = 1;
  }
  return {links * generation->link_gbytes_s * gain, Bottleneck::nvlink, std::move(basis)};
}

}  // namespace collbench
