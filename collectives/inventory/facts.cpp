#include "collectives/inventory/facts.hpp"

#include <fmt/format.h>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/inventory/sysfs.hpp"
#include "collectives/inventory/variables.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

void add(Properties& facts, const std::string& key, const std::optional<std::string>& value) {
  if (value && !value->empty()) facts.emplace(valid_utf8(key), valid_utf8(*value));
}

void add_system(Properties& facts, const fs::path& root) {
  add(facts, "kernel", read_small_file(root / "proc/sys/kernel/osrelease"));
  add(facts, "cpu.model", read_field(root / "proc/cpuinfo", "model name"));
  add(facts, "cpu.governor",
      read_small_file(root / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"));
  if (const auto list = read_field(root / "proc/self/status", "Cpus_allowed_list")) {
    add(facts, "cpu.list", list);
    add(facts, "cpu.allowed", std::to_string(parse_cpu_list(*list).size()));
  }
  if (const auto limits = read_field(root / "proc/self/limits", "Max locked memory")) {
    const auto bytes = leading_number(*limits);
    add(facts, "memlock", bytes ? format_bytes(*bytes) : "unlimited");
  }
  if (const auto kib = read_number(root / "proc/meminfo", "MemTotal")) {
    add(facts, "memory", format_bytes(*kib * kKiB));
  }
  std::error_code error;
  const fs::space_info shm = fs::space(root / "dev/shm", error);
  if (!error) add(facts, "shm", format_bytes(shm.capacity));
}

void add_modules(Properties& facts, const fs::path& root) {
  for (const std::string name : {"nvidia", "nvidia_peermem", "gdrdrv", "mlx5_core", "efa"}) {
    const fs::path folder = root / "sys/module" / name;
    std::error_code missing;
    if (fs::exists(folder, missing)) {
      add(facts, "module." + name, read_small_file(folder / "version").value_or("loaded"));
    }
  }
}

void add_ports(Properties& facts, const fs::path& root) {
  for (const auto& [name, folder] : network_interfaces(root)) {
    const auto state = read_small_file(folder / "operstate");
    add(facts, fmt::format("net.{}.state", name), state);
    if (state == "down") continue;
    add(facts, fmt::format("net.{}.mtu", name), read_small_file(folder / "mtu"));
    if (const auto speed = read_number(folder / "speed")) {
      add(facts, fmt::format("net.{}.speed", name), fmt::format("{} Mbit/s", *speed));
    }
  }
  const std::vector<Port> ports = rdma_ports(root);
  if (!ports.empty()) add(facts, "ib.ports", std::to_string(ports.size()));
  for (const Port& port : ports) {
    const auto key = [&](std::string_view fact) {
      return fmt::format("ib.{}.{}", port.name, fact);
    };
    add(facts, key("state"), rdma_state(port));
    add(facts, key("firmware"), read_small_file(port.folder / "../../fw_ver"));
    if (rdma_state(port) != "ACTIVE") continue;
    add(facts, key("rate"), read_small_file(port.folder / "rate"));
    add(facts, key("link_layer"), read_small_file(port.folder / "link_layer"));
  }
}

/// Plug-ins state no version without being loaded, so the real file's name and size stand for it.
void add_plugins(Properties& facts, const fs::path& root) {
  const std::string folders = environment_variable("LD_LIBRARY_PATH").value_or("") +
                              ":/usr/local/lib:/usr/lib/x86_64-linux-gnu"
                              ":/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib";
  for (const fs::path folder : split(folders, ':')) {
    if (!folder.is_absolute()) continue;
    for (const fs::path& file : entries_of(root / folder.relative_path())) {
      const std::string name = file.filename();
      if (!name.starts_with("libnccl-") || !name.ends_with(".so")) continue;
      std::error_code error;
      const fs::path target = fs::canonical(file, error);
      const std::uintmax_t bytes = fs::file_size(target, error);
      if (error) continue;
      add(facts, "plugin." + name,
          fmt::format("{} of {} bytes", target.filename().string(), bytes));
    }
  }
}

}  // namespace

Properties collect_host_facts(const fs::path& root) {
  Properties facts;
  add_system(facts, root);
  add_modules(facts, root);
  add_ports(facts, root);
  add_plugins(facts, root);
  for (const auto& [name, value] : variables_to_compare(root)) {
    add(facts, "variable." + name, value);
  }
  return facts;
}

}  // namespace collbench
