#include "collectives/inventory/pci.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

#include "collectives/core/files.hpp"
#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/inventory/sysfs.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

/// "0000:1b:00.0".
bool is_pci_address(const std::string& name) {
  return std::ranges::count(name, ':') == 2 && name.size() > 2 && name[name.size() - 2] == '.';
}

std::optional<int> read_count(const fs::path& file) {
  constexpr std::uint64_t kUnknownWidth = 255;
  const auto count = read_number(file);
  return count > 0U && count < kUnknownWidth ? std::optional(int(*count)) : std::nullopt;
}

/// From "32.0 GT/s PCIe".
std::optional<int> read_generation(const fs::path& file) {
  constexpr std::array kWholeGigatransfers{2, 5, 8, 16, 32, 64, 128};
  const auto* const found = std::ranges::find(kWholeGigatransfers, read_count(file).value_or(0));
  if (found == kWholeGigatransfers.end()) return std::nullopt;
  return static_cast<int>(found - kWholeGigatransfers.begin()) + 1;
}

std::optional<int> least(std::optional<int> own, std::optional<int> slot) {
  return own && slot ? std::min(own, slot) : own;
}

/// Whether the bridge sends traffic between its devices up to the CPU. Only root can read this.
bool has_acs_on(const fs::path& bridge) {
  constexpr std::size_t kFirstCapability = 0x100;
  constexpr unsigned kAcs = 0x000d;
  constexpr unsigned kValidatesOrRedirects = 0b1101;
  std::ifstream config(bridge / "config", std::ios::binary);
  const auto word_at = [&](std::size_t offset) {
    std::array<unsigned char, 2> bytes{};
    config.seekg(std::streamoff(offset)).read(reinterpret_cast<char*>(bytes.data()), 2);
    return config ? bytes[0] | unsigned{bytes[1]} << 8U : 0U;
  };
  std::size_t offset = kFirstCapability;
  for (int seen = 0; offset >= kFirstCapability && seen < 100; ++seen) {
    if (word_at(offset) == kAcs) return (word_at(offset + 6) & kValidatesOrRedirects) != 0;
    offset = word_at(offset + 2) >> 4U;
  }
  return false;
}

/// An emulated or paravirtual adapter states a rate that says nothing of the real link.
bool has_real_rate(const fs::path& device, const PciDevice& pci) {
  constexpr std::array<std::string_view, 5> kVirtualDrivers{"vmxnet3", "e1000", "8139cp", "gve",
                                                            "ena"};
  std::error_code error;
  const std::string driver = fs::read_symlink(device / "driver", error).filename();
  return !pci.address.empty() && std::ranges::count(kVirtualDrivers, driver) == 0;
}

Adapter read_rdma_port(const Port& port) {
  const fs::path device = port.folder.parent_path().parent_path() / "device";
  Adapter adapter{.name = valid_utf8(port.name),
                  .rdma = true,
                  .active = rdma_state(port) == "ACTIVE",
                  .link_layer = read_small_file(port.folder / "link_layer"),
                  .pci = read_pci_device(device)};
  const auto gbits_s = read_number(port.folder / "rate");  // "400 Gb/sec (4X NDR)"
  if (adapter.active && gbits_s > 0U && has_real_rate(device, adapter.pci)) {
    adapter.rate_gbytes_s = static_cast<double>(*gbits_s) / 8;
  }
  return adapter;
}

Adapter read_interface(const Port& port) {
  const fs::path device = port.folder / "device";
  Adapter adapter{.name = valid_utf8(port.name),
                  .active = read_small_file(port.folder / "operstate") == "up",
                  .pci = read_pci_device(device)};
  const auto mbits_s = read_number(port.folder / "speed");
  if (adapter.active && mbits_s > 0U && has_real_rate(device, adapter.pci)) {
    adapter.rate_gbytes_s = static_cast<double>(*mbits_s) / 8e3;
  }
  return adapter;
}

}  // namespace

PciDevice read_pci_device(const fs::path& folder) {
  std::error_code error;
  const fs::path device = fs::canonical(folder, error);
  if (error || !is_pci_address(device.filename())) return {};
  const fs::path slot = device.parent_path();
  PciDevice pci{.address = device.filename(),
                .numa_node = std::optional<int>(read_number(device / "numa_node")),
                .width = read_count(device / "current_link_width"),
                .generation = read_generation(device / "current_link_speed"),
                .max_width = least(read_count(device / "max_link_width"),
                                   read_count(slot / "max_link_width")),
                .max_generation = least(read_generation(device / "max_link_speed"),
                                        read_generation(slot / "max_link_speed")),
                .replays = read_number(device / "aer_dev_correctable", "TOTAL_ERR_COR")};
  fs::path bridge = slot;
  for (; is_pci_address(bridge.filename()); bridge = bridge.parent_path()) {
    pci.bridges.insert(pci.bridges.begin(), bridge.filename());
    if (has_acs_on(bridge)) pci.acs_bridges.insert(pci.acs_bridges.begin(), bridge.filename());
  }
  pci.bridges.insert(pci.bridges.begin(), bridge.filename());  // "pci0000:16"
  return pci;
}

std::vector<Adapter> read_adapters(const fs::path& root) {
  std::vector<Adapter> adapters;
  for (const Port& port : rdma_ports(root)) adapters.push_back(read_rdma_port(port));
  for (const Port& port : network_interfaces(root)) adapters.push_back(read_interface(port));
  std::ranges::sort(adapters, [](const Adapter& first, const Adapter& second) {
    return first.rdma != second.rdma ? first.rdma : host_order(first.name, second.name);
  });
  return adapters;
}

std::optional<double> pcie_gbytes_s(std::optional<int> generation, std::optional<int> width) {
  if (!generation || !width) return std::nullopt;
  constexpr double kGen1Lane = 0.25;
  constexpr double kGen3Lane = 8.0 * 128 / 130 / 8;
  return *width *
         (*generation < 3 ? kGen1Lane * *generation : std::ldexp(kGen3Lane, *generation - 3));
}

std::size_t closeness(const PciDevice& first, const PciDevice& second) {
  const auto shared = std::ranges::mismatch(first.bridges, second.bridges).in1;
  return 2 * static_cast<std::size_t>(shared - first.bridges.begin()) +
         (first.numa_node == second.numa_node ? 1 : 0);
}

}  // namespace collbench
