#include "collectives/inventory/traffic.hpp"

#include <algorithm>
#include <array>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/inventory/sysfs.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;
using Count = std::optional<std::uint64_t>;

// As the sender sees them. Packets that only arrive out of order are normal with adaptive routing.
constexpr std::array kRdmaRetransmissions{
    "hw_counters/packet_seq_err", "hw_counters/local_ack_timeout_err",
    "hw_counters/roce_adp_retrans", "hw_counters/retrans_pkts"};
constexpr std::array kRdmaLinkErrors{"counters/symbol_error", "counters/link_downed",
                                     "counters/link_error_recovery", "counters/port_rcv_errors"};
constexpr std::array kInterfaceLinkErrors{"statistics/rx_crc_errors", "carrier_down_count"};

void add(Count& total, Count more) {
  if (more) total = total.value_or(0) + *more;
}

void add_files(Count& total, const fs::path& folder, std::span<const char* const> files) {
  for (const char* file : files) add(total, read_number(folder / file));
}

/// The file has a line of names and a line of figures for each protocol.
Count tcp_retransmissions(const fs::path& root) {
  const std::string text = read_small_file(root / "proc/net/snmp").value_or("");
  std::vector<std::string_view> names;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with("Tcp:")) continue;
    const std::vector<std::string_view> words = split(line, ' ');
    if (names.empty()) {
      names = words;
      continue;
    }
    const auto at =
        static_cast<std::size_t>(std::ranges::find(names, "RetransSegs") - names.begin());
    if (at < std::min(names.size(), words.size())) return leading_number(words[at]);
  }
  return std::nullopt;
}

Count cpu_wait_ns(const fs::path& root) {
  Count total;
  for (const fs::path& thread : entries_of(root / "proc/self/task")) {
    const std::string figures = read_small_file(thread / "schedstat").value_or("");
    if (const auto words = split(figures, ' '); words.size() > 1) {
      add(total, leading_number(words[1]));
    }
  }
  return total;
}

Count rise(Count after, Count before) {
  return after && before ? Count(*after - std::min(*after, *before)) : std::nullopt;
}

}  // namespace

std::vector<NetworkAdapter> network_adapters(const fs::path& root) {
  constexpr std::uint64_t kBytesInAWord = 4;
  std::vector<NetworkAdapter> adapters;
  for (auto& [name, folder] : rdma_ports(root)) {
    std::optional<std::string> guid = read_small_file(folder / "../../node_guid");
    if (guid) std::erase(*guid, ':');
    if (name.ends_with(":1")) name.resize(name.size() - 2);
    const Count words = read_number(folder / "counters/port_xmit_data");
    adapters.push_back({name, guid, true, folder,
                        words ? kBytesInAWord * *words
                              : read_number(folder / "hw_counters/tx_bytes").value_or(0)});
  }
  for (const auto& [name, folder] : network_interfaces(root)) {
    adapters.push_back(
        {name, {}, false, folder, read_number(folder / "statistics/tx_bytes").value_or(0)});
  }
  return adapters;
}

std::vector<NetworkAdapter> adapters_that_sent(std::span<const NetworkAdapter> before,
                                               std::span<const NetworkAdapter> after,
                                               std::uint64_t bytes) {
  // A rank may spread its data over eight adapters, and the host has some traffic of its own.
  const std::uint64_t least_bytes = std::max(bytes / 10, 16 * kKiB);
  std::vector<NetworkAdapter> used;
  for (const NetworkAdapter& adapter : after) {
    const auto earlier = std::ranges::find(before, adapter.name, &NetworkAdapter::name);
    if (earlier != before.end() && rise(adapter.sent_bytes, earlier->sent_bytes) >= least_bytes) {
      used.push_back(adapter);
    }
  }
  if (std::ranges::any_of(used, &NetworkAdapter::is_rdma)) {
    std::erase_if(used, [](const NetworkAdapter& adapter) { return !adapter.is_rdma; });
  }
  std::ranges::sort(used, {}, &NetworkAdapter::name);
  return used;
}

TransferCounters read_transfer_counters(std::span<const NetworkAdapter> adapters,
                                        const fs::path& root) {
  TransferCounters counters;
  for (const NetworkAdapter& adapter : adapters) {
    if (adapter.is_rdma) {
      add_files(counters.retransmissions, adapter.folder, kRdmaRetransmissions);
      add_files(counters.link_errors, adapter.folder, kRdmaLinkErrors);
    } else {
      counters.retransmissions = tcp_retransmissions(root);
      add_files(counters.link_errors, adapter.folder, kInterfaceLinkErrors);
    }
  }
  counters.cpu_wait_ns = cpu_wait_ns(root);
  return counters;
}

TransferCounters operator-(const TransferCounters& after, const TransferCounters& before) {
  return {rise(after.retransmissions, before.retransmissions),
          rise(after.link_errors, before.link_errors), rise(after.cpu_wait_ns, before.cpu_wait_ns)};
}

}  // namespace collbench
