#include "collectives/inventory/hardware_watch.hpp"

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"
#include "collectives/inventory/pci.hpp"
#include "collectives/inventory/sysfs.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

/// Long enough that waiting for the driver's lock does not affect the measured times.
constexpr std::chrono::milliseconds kSampleInterval{250};

/// NVML knows the link better than sysfs does, above all in a virtual machine, but not its slot.
void add_place_on_bus(PciDevice& pci, const fs::path& root) {
  if (pci.address.empty()) return;
  PciDevice place = read_pci_device(root / "sys/bus/pci/devices" / pci.address);
  pci.bridges = std::move(place.bridges);
  pci.acs_bridges = std::move(place.acs_bridges);
  pci.numa_node = place.numa_node;
  // An emulated slot may claim fewer lanes than are in use.
  if (place.max_width && place.max_width >= pci.width) {
    pci.max_width = std::min(pci.max_width, place.max_width);
  }
}

std::optional<bool> has_gpu_direct(const fs::path& root) {
  std::error_code error;
  for (const char* module : {"nvidia_peermem", "nv_peer_mem", "efa_nv_peermem"}) {
    if (fs::exists(root / "sys/module" / module, error)) return true;
  }
  // DMA-BUF comes with the open kernel driver.
  const auto driver = read_small_file(root / "proc/driver/nvidia/version");
  return driver ? std::optional(driver->find("Open Kernel Module") != driver->npos) : std::nullopt;
}

bool is_virtual_machine(const fs::path& root) {
  const std::string flags = read_field(root / "proc/cpuinfo", "flags").value_or("");
  return std::ranges::count(split(flags, ' '), "hypervisor") > 0;
}

/// A counter that was reset in between has no rise.
void subtract(std::optional<std::uint64_t>& count, std::optional<std::uint64_t> before) {
  count = before && count >= before ? std::optional(*count - *before) : std::nullopt;
}

Hardware changes_since(const Hardware& first, Hardware now) {
  for (std::size_t i = 0; i < now.gpus.size(); ++i) {
    GpuState& gpu = now.gpus[i];
    const GpuState& before = first.gpus[i];
    if (gpu.lost) {  // it no longer says what it is
      GpuState known = before;
      known.lost = gpu.lost;
      known.xids = gpu.xids;
      gpu = std::move(known);
    }
    for (const int xid : before.xids) append_once(gpu.xids, xid);
    gpu.in_use = gpu.in_use || before.in_use;
    subtract(gpu.pci.replays, before.pci.replays);
    subtract(gpu.nvlinks.errors, before.nvlinks.errors);
    subtract(gpu.nvlinks.recoveries, before.nvlinks.recoveries);
  }
  for (Adapter& adapter : now.adapters) {
    const auto before = std::ranges::find(first.adapters, adapter.name, &Adapter::name);
    subtract(adapter.pci.replays,
             before != first.adapters.end() ? before->pci.replays : std::nullopt);
  }
  return now;
}

}  // namespace

HardwareWatch::HardwareWatch(Scope scope, fs::path root)
    : scope_(std::move(scope)), root_(std::move(root)) {
  try {
    if (scope_.all_gpus) gpus_ = NvmlGpu::all();
    if (scope_.own_gpu) gpus_.push_back(NvmlGpu::at(scope_.own_gpu->pci.address));
  } catch (const EnvironmentError& error) {
    nvml_error_ = error.what();
  }
  first_ = read();
  if (!scope_.own_gpu || gpus_.empty()) return;
  sampler_ = std::thread([this, stop = stop_.get_future()] {
    do {
      sample();
    } while (stop.wait_for(kSampleInterval) != std::future_status::ready);
    sample();
  });
}

HardwareWatch::~HardwareWatch() { stop_sampling(); }

Hardware HardwareWatch::first_reading() const { return changes_since(first_, first_); }

Hardware HardwareWatch::finish() {
  stop_sampling();
  Hardware hardware = changes_since(first_, read());
  hardware.watched_s = Seconds(Clock::now() - started_).count();
  if (load_.samples == 0) return hardware;
  GpuState& gpu = hardware.gpus.back();
  gpu.pci.generation = load_.pcie_generation;
  if (load_.pcie_width) gpu.pci.width = load_.pcie_width;
  // A GPU may show a slowdown for a moment, as it changes its clocks.
  const bool is_throttled = load_.throttled_samples > 1;
  gpu.throttled_share = is_throttled ? double(load_.throttled_samples) / load_.samples : 0;
  if (is_throttled) gpu.throttling.assign(load_.throttling.begin(), load_.throttling.end());
  return hardware;
}

Hardware HardwareWatch::read() const {
  Hardware hardware{.nvml_error = nvml_error_};
  for (const NvmlGpu& gpu : gpus_) hardware.gpus.push_back(gpu.read());
  if (scope_.own_gpu && gpus_.empty()) hardware.gpus.push_back(*scope_.own_gpu);
  if (scope_.own_gpu) hardware.gpus.back().in_use = false;  // it has counted this process
  for (GpuState& gpu : hardware.gpus) add_place_on_bus(gpu.pci, root_);
  if (scope_.adapters) {
    hardware.adapters = read_adapters(root_);
    hardware.gpu_direct = has_gpu_direct(root_);
    hardware.virtual_machine = is_virtual_machine(root_);
  }
  return hardware;
}

void HardwareWatch::sample() {
  const GpuSample sample = gpus_.back().sample();
  ++load_.samples;
  load_.throttled_samples += sample.throttling.empty() ? 0 : 1;
  load_.throttling.insert(sample.throttling.begin(), sample.throttling.end());
  load_.pcie_generation = std::max(load_.pcie_generation, sample.pcie_generation);
  load_.pcie_width = std::max(load_.pcie_width, sample.pcie_width);
}

void HardwareWatch::stop_sampling() {
  if (!sampler_.joinable()) return;
  stop_.set_value();
  sampler_.join();
}

}  // namespace collbench
