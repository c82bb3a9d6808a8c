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
      counters[fmt::format("{} {}", port.name, file.filename().string())] = *count;
    }
  }
}

}  // namespace

Counters read_counters(const fs::path& root) {
  Counters counters;
  for (const Port& port : rdma_ports(root)) add_errors(counters, port, kRdmaErrors);
  for (const Port& port : network_interfaces(root)) add_errors(counters, port, kInterfaceErrors);
  return counters;
}

}  // namespace collbench
