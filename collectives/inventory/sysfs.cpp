#include "collectives/inventory/sysfs.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"

namespace collbench {

namespace fs = std::filesystem;

std::optional<std::uint64_t> leading_number(std::string_view text) {
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
}

std::optional<std::uint64_t> read_number(const fs::path& file) {
  return leading_number(read_small_file(file).value_or(""));
}

std::optional<std::string> read_field(const fs::path& file, std::string_view name) {
  const std::string text = read_small_file(file).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(name)) continue;
    const std::string_view rest = trim(line.substr(name.size()));
    return std::string(trim(rest.substr(rest.starts_with(':') ? 1 : 0)));
  }
  return std::nullopt;
}

std::optional<std::uint64_t> read_number(const fs::path& file, std::string_view name) {
  return leading_number(read_field(file, name).value_or(""));
}

std::vector<int> parse_cpu_list(std::string_view list) {
  std::vector<int> cpus;
  for (const std::string_view range : split(list, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const std::uint64_t last = leading_number(ends.back()).value_or(0);
    for (auto cpu = leading_number(ends[0]).value_or(1); cpu <= last; ++cpu) {
      cpus.push_back(int(cpu));
    }
  }
  return cpus;
}

std::vector<Port> network_interfaces(const fs::path& root) {
  constexpr std::array kVirtualPrefixes{"veth", "cali",    "docker", "br-", "virbr", "vnet", "lxc",
                                        "cni",  "flannel", "cilium", "tun", "tap",   "kube"};
  std::vector<Port> interfaces;
  for (const fs::path& folder : entries_of(root / "sys/class/net")) {
    const std::string name = folder.filename();
    const auto starts_name = [&](const char* prefix) { return name.starts_with(prefix); };
    if (name != "lo" && std::ranges::none_of(kVirtualPrefixes, starts_name)) {
      interfaces.push_back({name, folder});
    }
  }
  return interfaces;
}

std::vector<Port> rdma_ports(const fs::path& root) {
  std::vector<Port> ports;
  for (const fs::path& adapter : entries_of(root / "sys/class/infiniband")) {
    for (const fs::path& folder : entries_of(adapter / "ports")) {
      ports.push_back({adapter.filename().string() + ":" + folder.filename().string(), folder});
    }
  }
  return ports;
}

std::string rdma_state(const Port& port) {
  const std::string text = read_small_file(port.folder / "state").value_or("unknown");
  return std::string(split(text, ':').back());  // "4: ACTIVE"
}

}  // namespace collbench
