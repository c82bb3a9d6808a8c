#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "collectives/results/hardware.hpp"

namespace collbench {

// `root` is where /proc and /sys are found.

/// From a device's folder in sysfs. Its count of replays is a total.
PciDevice read_pci_device(const std::filesystem::path& folder);

/// The RDMA ports and the network interfaces, each in the order of their names.
std::vector<Adapter> read_adapters(const std::filesystem::path& root = "/");

/// What the link can carry in one direction, if both figures are known.
std::optional<double> pcie_gbytes_s(std::optional<int> generation, std::optional<int> width);

/// Higher for two devices that are nearer: by the bridges that they share, then by NUMA node.
std::size_t closeness(const PciDevice& first, const PciDevice& second);

}  // namespace collbench
