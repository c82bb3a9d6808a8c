#include "collectives/inventory/nvml.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "collectives/core/append.hpp"
#include "collectives/core/names.hpp"
#include "collectives/core/shared_library.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"

namespace collbench {

using nvml::Device;
using nvml::Event;
using nvml::EventSet;
using nvml::FabricInfo;
using nvml::Field;
using nvml::FieldValue;
using nvml::Memory;
using nvml::PciInfo;

/// A function that an older driver lacks gives an error, as one that the GPU does not support does.
template <class Function>
struct OptionalFunction {
  Function* function;

  nvml::Status operator()(auto... arguments) const {
    return function != nullptr ? function(arguments...) : nvml::Status::function_not_found;
  }
};

struct NvmlApi {
  SharedLibrary library;
  const char* (*describe)(nvml::Status) =
      library.require<const char*(nvml::Status)>("nvmlErrorString");

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared
#define COLLBENCH_BIND(name, ...) \
  OptionalFunction<nvml::Status(__VA_ARGS__)> name{library.find<nvml::Status(__VA_ARGS__)>(#name)};
  // NOLINTEND(bugprone-macro-parentheses)
  COLLBENCH_NVML_FUNCTIONS(COLLBENCH_BIND)
#undef COLLBENCH_BIND
};

namespace {

std::shared_ptr<const NvmlApi> start_nvml() {
  std::string problem;
  const auto library = SharedLibrary::open("libnvidia-ml.so.1", problem);
  if (!library) throw EnvironmentError("{}.", problem);
  auto api = std::make_shared<const NvmlApi>(NvmlApi{*library});
  if (const nvml::Status status = api->nvmlInit_v2(); status != nvml::Status::success) {
    throw EnvironmentError("NVML failed to start: {}.", api->describe(status));
  }
  return api;
}

/// What a function writes to its last parameter, if it succeeds.
template <class Value>
std::optional<Value> ask(const auto& function, auto... arguments) {
  Value value{};
  return function(arguments..., &value) == nvml::Status::success ? std::optional(value)
                                                                 : std::nullopt;
}

std::optional<int> ask_count(const auto& function, Device device) {
  const auto count = ask<unsigned>(function, device);
  return count > 0U ? std::optional(static_cast<int>(*count)) : std::nullopt;
}

std::optional<std::string> ask_text(const auto& function, Device device) {
  constexpr unsigned kLongest = 96;
  std::array<char, kLongest + 1> text{};
  if (function(device, text.data(), kLongest) != nvml::Status::success) return std::nullopt;
  return valid_utf8(text.data());
}

/// As sysfs writes it.
std::string address_of(const PciInfo& pci) {
  return fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
}

bool means_lost(nvml::Status status) {
  return status == nvml::Status::gpu_is_lost || status == nvml::Status::reset_required ||
         status == nvml::Status::insufficient_power || status == nvml::Status::irq_issue;
}

}  // namespace

std::vector<NvmlGpu> NvmlGpu::all() {
  const auto api = start_nvml();
  std::vector<NvmlGpu> gpus;
  const unsigned count = ask<unsigned>(api->nvmlDeviceGetCount_v2).value_or(0);
  for (unsigned index = 0; index < count; ++index) {
    Device device = nullptr;
    nvml::Status status = api->nvmlDeviceGetHandleByIndex_v2(index, &device);
    // The driver counts it, but cannot reach it.
    if (status == nvml::Status::unknown) status = nvml::Status::gpu_is_lost;
    if (status == nvml::Status::success || means_lost(status)) {
      gpus.push_back({api, status, device, index});
    }
  }
  return gpus;
}

NvmlGpu NvmlGpu::at(const std::string& pci_address) {
  const auto api = start_nvml();
  Device device = nullptr;
  const nvml::Status status = api->nvmlDeviceGetHandleByPciBusId_v2(pci_address.c_str(), &device);
  if (status != nvml::Status::success) {
    throw EnvironmentError("NVML cannot find the GPU: {}.", api->describe(status));
  }
  return {api, status, device, ask<unsigned>(api->nvmlDeviceGetIndex, device).value_or(0)};
}

NvmlGpu::NvmlGpu(std::shared_ptr<const NvmlApi> api, nvml::Status found, Device device,
                 unsigned index)
    : api_(std::move(api)), found_(found), device_(device), index_(index) {
  if (found != nvml::Status::success) return;
  const auto set = ask<EventSet>(api_->nvmlEventSetCreate);
  if (!set) return;
  events_ = {*set, [api = api_](EventSet done) { api->nvmlEventSetFree(done); }};
  if (api_->nvmlDeviceRegisterEvents(device_, nvml::kXidEvent, *set) != nvml::Status::success) {
    events_.reset();
  }
}

GpuState NvmlGpu::read() const {
  GpuState gpu{.index = static_cast<int>(index_), .is_read = true, .xids = take_xids()};
  // The identity is cached, so only a query of the GPU itself shows that it is lost.
  unsigned width = 0;
  nvml::Status status = found_;
  if (status == nvml::Status::success) {
    read_identity(gpu);
    status = api_->nvmlDeviceGetCurrPcieLinkWidth(device_, &width);
  }
  if (means_lost(status)) {
    gpu.lost = api_->describe(status);
    return gpu;
  }
  if (width > 0) gpu.pci.width = static_cast<int>(width);
  gpu.pci.max_width = ask_count(api_->nvmlDeviceGetMaxPcieLinkWidth, device_);
  gpu.pci.max_generation = ask_count(api_->nvmlDeviceGetMaxPcieLinkGeneration, device_);
  gpu.pci.replays = ask<unsigned>(api_->nvmlDeviceGetPcieReplayCounter, device_);
  gpu.nvlinks = read_nvlinks();
  gpu.in_use = is_in_use();
  read_memory_errors(gpu);
  read_fabric(gpu);
  return gpu;
}

GpuSample NvmlGpu::sample() const {
  constexpr std::array<Named<unsigned long long>, 4> kCauses{
      {{nvml::kSoftwareThermal, "software thermal slowdown"},
       {nvml::kHardwareThermal, "hardware thermal slowdown"},
       {nvml::kPowerBrake, "hardware power brake"},
       {nvml::kHardwareSlowdown, "hardware slowdown"}}};
  auto reasons = ask<unsigned long long>(api_->nvmlDeviceGetCurrentClocksEventReasons, device_);
  if (!reasons) {  // its name before driver 535
    reasons = ask<unsigned long long>(api_->nvmlDeviceGetCurrentClocksThrottleReasons, device_);
  }
  unsigned long long bits = reasons.value_or(nvml::kIdle);
  const bool is_idle = (bits & nvml::kIdle) != 0;
  if (is_idle) bits &= ~nvml::kSoftwareThermal;
  // The general bit comes with each of its two causes.
  if ((bits & (nvml::kHardwareThermal | nvml::kPowerBrake)) != 0) bits &= ~nvml::kHardwareSlowdown;

  GpuSample sample;
  for (const auto& cause : kCauses) {
    if ((bits & cause.value) != 0) sample.throttling.emplace_back(cause.name);
  }
  if (!is_idle) {
    sample.pcie_generation = ask_count(api_->nvmlDeviceGetCurrPcieLinkGeneration, device_);
    sample.pcie_width = ask_count(api_->nvmlDeviceGetCurrPcieLinkWidth, device_);
  }
  return sample;
}

void NvmlGpu::read_identity(GpuState& gpu) const {
  gpu.name = ask_text(api_->nvmlDeviceGetName, device_).value_or("");
  gpu.uuid = ask_text(api_->nvmlDeviceGetUUID, device_).value_or("");
  gpu.serial = ask_text(api_->nvmlDeviceGetSerial, device_);
  gpu.vbios = ask_text(api_->nvmlDeviceGetVbiosVersion, device_);
  if (const auto pci = ask<PciInfo>(api_->nvmlDeviceGetPciInfo_v3, device_)) {
    gpu.pci.address = address_of(*pci);
  }
  int major = 0;
  if (const auto minor = ask<int>(api_->nvmlDeviceGetCudaComputeCapability, device_, &major)) {
    gpu.compute_capability = 10 * major + *minor;
  }
  unsigned mig = 0;
  gpu.mig = ask<unsigned>(api_->nvmlDeviceGetMigMode, device_, &mig) && mig != 0;
}

void NvmlGpu::read_memory_errors(GpuState& gpu) const {
  gpu.uncorrected_ecc_errors = ask<unsigned long long>(api_->nvmlDeviceGetTotalEccErrors, device_,
                                                       nvml::kUncorrected, nvml::kVolatile);
  unsigned corrected = 0, uncorrected = 0, pending = 0;
  if (const auto failed = ask<unsigned>(api_->nvmlDeviceGetRemappedRows, device_, &corrected,
                                        &uncorrected, &pending)) {
    gpu.row_remapping = *failed != 0 ? "failed" : pending != 0 ? "pending" : "none";
  }
  constexpr std::array kActions{"a GPU reset", "a reboot", "a drain", "a drain and a GPU reset"};
  if (const std::uint64_t action = field(Field::recovery_action).value_or(0); action > 0) {
    gpu.recovery_action =
        action <= kActions.size() ? kActions.at(action - 1) : fmt::format("action {}", action);
  }
}

void NvmlGpu::read_fabric(GpuState& gpu) const {
  const auto fabric = ask<FabricInfo>(api_->nvmlDeviceGetGpuFabricInfoV, device_);
  if (!fabric || fabric->state == nvml::kNoFabric) return;
  if (fabric->state != nvml::kFabricComplete || fabric->status != nvml::Status::success) {
    gpu.fabric = fabric->state == nvml::kFabricComplete ? "failed" : "starting";
    return;
  }
  const unsigned bandwidth = fabric->health & nvml::kFabricBandwidthBits;
  gpu.fabric = bandwidth == nvml::kFabricBandwidthDegraded ? "degraded" : "ready";
  // A fabric that ends at its host has no cluster.
  if (fabric->cluster != decltype(fabric->cluster){}) {
    gpu.clique = fmt::format("{:02x}.{}", fmt::join(fabric->cluster, ""), fabric->clique);
  }
}

Nvlinks NvmlGpu::read_nvlinks() const {
  constexpr std::uint64_t kMostLinks = 64;
  const auto count = unsigned(std::min(field(Field::nvlink_count).value_or(0), kMostLinks));
  Nvlinks links{.count = static_cast<int>(count)};
  if (count == 0) return links;
  for (unsigned link = 0; link < count; ++link) {
    // From Hopper on, NCCL too goes by the field.
    const auto state = field(Field::link_state, link);
    const bool is_up = state ? state == nvml::kLinkActive || state == nvml::kLinkAsleep
                             : ask<int>(api_->nvmlDeviceGetNvLinkState, device_, link) == 1;
    if (!is_up) continue;
    ++links.active;
    if (ask<int>(api_->nvmlDeviceGetNvLinkRemoteDeviceType, device_, link) == nvml::kSwitch) {
      links.to_switch = true;
    } else if (auto peer = ask<PciInfo>(api_->nvmlDeviceGetNvLinkRemotePciInfo_v2, device_, link)) {
      links.peers.push_back(address_of(*peer));
    }
  }
  // Each generation has its own counters.
  links.errors = sum_of({Field::link_receive_errors}, count);
  links.recoveries = sum_of({Field::link_recovery_events}, count);
  if (links.errors) return links;
  links.errors = sum_of({Field::link_replays, Field::link_crc_errors}, count);
  links.recoveries = sum_of({Field::link_recoveries}, count);
  if (links.errors) return links;
  links.errors = sum_of(
      {Field::nvlink_flit_crc_errors, Field::nvlink_data_crc_errors, Field::nvlink_replays}, 1);
  links.recoveries = field(Field::nvlink_recoveries);
  return links;
}

bool NvmlGpu::is_in_use() const {
  unsigned count = 0;
  if (api_->nvmlDeviceGetComputeRunningProcesses_v3(device_, &count, nullptr) ==
      nvml::Status::insufficient_size) {
    return true;
  }
  // A container may not see the processes of others, but it sees their memory.
  constexpr std::uint64_t kSmallestJobBytes = 256 * kMiB;
  const auto memory = ask<Memory>(api_->nvmlDeviceGetMemoryInfo_v2, device_);
  return memory && memory->used > kSmallestJobBytes;
}

std::vector<int> NvmlGpu::take_xids() const {
  constexpr int kMostEvents = 1000;  // a broken GPU can raise them without end
  std::vector<int> xids;
  Event event{};
  for (int taken = 0; events_ && taken < kMostEvents; ++taken) {
    if (api_->nvmlEventSetWait_v2(events_.get(), &event, 0U) != nvml::Status::success) break;
    const auto xid = static_cast<int>(event.data);
    append_once(xids, xid);
  }
  return xids;
}

std::optional<std::uint64_t> NvmlGpu::field(Field field, unsigned link) const {
  FieldValue answer{.field = field, .scope = link, .type = nvml::ValueType::uint32};
  if (api_->nvmlDeviceGetFieldValues(device_, 1, &answer) != nvml::Status::success ||
      answer.status != nvml::Status::success) {
    return std::nullopt;
  }
  const bool is_wide =
      answer.type == nvml::ValueType::ulong || answer.type == nvml::ValueType::uint64;
  return is_wide ? answer.value.uint64 : answer.value.uint32;
}

std::optional<std::uint64_t> NvmlGpu::sum_of(std::initializer_list<Field> fields,
                                             unsigned links) const {
  std::optional<std::uint64_t> sum;
  for (const Field one : fields) {
    for (unsigned link = 0; link < links; ++link) {
      if (const auto count = field(one, link)) sum = sum.value_or(0) + *count;
    }
  }
  return sum;
}

}  // namespace collbench
