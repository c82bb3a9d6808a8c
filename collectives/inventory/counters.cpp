#include <fmt/format.h>

#include <array>

#include "collectives/inventory/facts.hpp"
#include "collectives/inventory/sysfs.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

// Drops and waits are left out: they rise on a healthy fabric under load.
constexpr std::array kRdmaErrors{"counters/symbol_error",
                                 "counters/link_downed",
                                 "counters/link_error_recovery",
                                 "counters/port_rcv_errors",
                                 "counters/port_rcv_remote_physical_errors",
                                 "counters/local_link_integrity_errors",
                                 "counters/excessive_buffer_overrun_errors",
                                 "hw_counters/local_ack_timeout_err",
                                 "hw_counters/rx_icrc_encapsulated"};
constexpr std::array kInterfaceErrors{"statistics/rx_errors", "statistics/tx_errors",
                                      "statistics/rx_crc_errors", "carrier_down_count"};

void add_errors(Counters& counters, const Port& port, std::span<const char* const> files) {
  for (const fs::path file : files) {
    if (const auto count = read_number(port.folder / file)) {
      counters[fmt::format("{}{} {}", kErrorCounter, port.name, file.filename().string())] = *count;
    }
  }
}

std::optional<std::uint64_t> bytes_sent(const Port& port) {
  constexpr std::uint64_t kBytesPerWord = 4;
  constexpr std::uint64_t kSaturated = 0xFFFFFFFF;  // old adapters stop counting here
  const auto words = read_number(port.folder / "counters/port_xmit_data");
  if (!words) return read_number(port.folder / "hw_counters/tx_bytes");  // EFA
  return *words == kSaturated ? std::nullopt : std::optional(*words * kBytesPerWord);
}

}  // namespace

Counters read_counters(const fs::path& root) {
  constexpr std::uint64_t kInfinibandHardwareType = 32;
  Counters counters;
  for (const Port& port : rdma_ports(root)) {
    add_errors(counters, port, kRdmaErrors);
    const auto bytes = bytes_sent(port);
    if (bytes && rdma_state(port) == "ACTIVE") {
      counters[std::string(kRdmaBytesCounter) + port.name] = *bytes;
    }
  }
  for (const Port& interface : network_interfaces(root)) {
    add_errors(counters, interface, kInterfaceErrors);
    const auto bytes = read_number(interface.folder / "statistics/tx_bytes");
    if (bytes && read_number(interface.folder / "type") == kInfinibandHardwareType) {
      counters[std::string(kIpoibBytesCounter) + interface.name] = *bytes;
    }
  }
  return counters;
}

}  // namespace collbench
