// The stand-in for NVML. Its numbers are written out here, apart from the program's constants. Like
// a real GPU, a healthy device has old error counts, slows its PCIe link and lets its NVLinks sleep
// when idle, and is capped in power under load.

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <set>
#include <string>

#include "collectives/inventory/nvml_abi.hpp"
#include "cuda/state.hpp"

namespace collbench::nvml {

struct DeviceHandle {
  std::atomic<unsigned> replay_reads = 0;
  std::atomic<unsigned> link_error_reads = 0;
  std::atomic<unsigned> recovery_reads = 0;
  std::atomic<unsigned> process_reads = 0;
};

struct EventSetHandle {
  Device device = nullptr;
  int waits = 0;
};

}  // namespace collbench::nvml

using namespace collbench::nvml;
using namespace standin;

namespace {

constexpr int kMostDevices = 64;

struct Library {
  std::atomic<bool> started = false;
  std::array<DeviceHandle, kMostDevices> devices;
  std::mutex mutex;
  std::set<EventSet> event_sets;
};

int count() {
  require(global<Library>().started, "NVML was used before nvmlInit");
  return static_cast<int>(setting("STANDIN_DEVICES", 8));
}

int index_of(Device device) {
  for (int index = 0; index < count(); ++index) {
    if (device == &global<Library>().devices.at(std::size_t(index))) return index;
  }
  misuse("NVML was given a handle that it never made");
}

bool has(Device device, std::string_view fault) { return injects_on(index_of(device), fault); }
bool is_loaded(Device device) { return has_context(index_of(device)); }
unsigned link_count() { return static_cast<unsigned>(setting("STANDIN_NVLINKS", 0)); }
std::int64_t capability() { return setting("STANDIN_COMPUTE_CAPABILITY", 9); }

/// For what has to ask the GPU itself.
template <class Value, class Given>
Status answer(Device device, Value* out, Given value, bool is_supported = true) {
  require(out != nullptr, "NVML was given a null pointer");
  while (has(device, "nvml_hang")) pause();
  if (has(device, "gpu_lost")) return Status{15};
  if (!is_supported || has(device, "unsupported")) return Status{3};
  *out = static_cast<Value>(value);
  return Status{0};
}

Status answer_text(char* out, unsigned length, const std::string& text) {
  require(length >= 96, "NVML was given a buffer that its longest text does not fit");
  std::strcpy(out, text.c_str());
  return Status{0};
}

PciInfo pci_of(int index) { return {.bus = 0xa0U + unsigned(index)}; }

bool is_link_up(Device device, unsigned link) { return link > 0 || !has(device, "nvlink_down"); }

unsigned link_state(Device device, unsigned link) {
  if (!is_link_up(device, link)) return 0;
  return is_loaded(device) ? 1 : 2;
}

/// An old count, which rises from one reading to the next under the fault.
unsigned counter(Device device, std::atomic<unsigned>& reads, std::string_view fault,
                 unsigned step) {
  return 5000 + (has(device, fault) ? step * reads++ : 0);
}

Status read_field(Device device, FieldValue& field) {
  const bool is_link = field.scope < link_count();
  const bool is_first_link = field.scope == 0;
  const auto narrow = [&](unsigned value, bool is_supported) {
    field.type = ValueType{1};
    field.value.uint64 = ~0ULL;  // the rest of the union is undefined
    return answer(device, &field.value.uint32, value, is_supported);
  };
  const auto wide = [&](std::atomic<unsigned>& reads, std::string_view fault, unsigned step,
                        bool is_supported) {
    field.type = ValueType{3};
    const unsigned value = is_supported && is_first_link ? counter(device, reads, fault, step) : 7;
    return answer(device, &field.value.uint64, value, is_supported && is_link);
  };
  const auto errors = [&](bool is_supported) {
    return wide(device->link_error_reads, "nvlink_errors", 500, is_supported);
  };
  const auto recoveries = [&](bool is_supported) {
    return wide(device->recovery_reads, "nvlink_recovery", 1, is_supported);
  };
  switch (static_cast<unsigned>(field.field)) {
    case 38:
      return errors(capability() < 9);
    case 163:
      return errors(capability() == 9);
    case 208:
      return errors(capability() > 9);
    case 59:
      return recoveries(capability() < 9);
    case 162:
      return recoveries(capability() == 9);
    case 215:
      return recoveries(capability() > 9);
    case 91:
      return narrow(link_count(), link_count() > 0);
    case 165:
      return narrow(link_state(device, field.scope), is_link && capability() >= 9);
    case 230:
      return narrow(has(device, "needs_reset") ? 1 : 0, true);
    default:
      return Status{3};
  }
}

void require_live(EventSet set) {
  const std::lock_guard lock(global<Library>().mutex);
  require(global<Library>().event_sets.contains(set), "an event set was used that does not exist");
}

}  // namespace

extern "C" {

const char* nvmlErrorString(Status status) {
  return status == Status{15} ? "GPU is lost" : "an error of the stand-in";
}

Status nvmlInit_v2() {
  const auto error = setting("STANDIN_NVML_ERROR", 0);
  if (error == 0) global<Library>().started = true;
  return static_cast<Status>(error);
}

Status nvmlDeviceGetCount_v2(unsigned* devices) {
  *devices = unsigned(count());
  return Status{0};
}

Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  require(index < unsigned(count()), "NVML was asked for a device that does not exist");
  if (injects_on(int(index), "no_handle")) return Status{999};
  *device = &global<Library>().devices.at(index);
  return Status{0};
}

Status nvmlDeviceGetHandleByPciBusId_v2(const char* address, Device* device) {
  const std::string text = address;
  require(text.size() == 12 && text.starts_with("0000:") && text.ends_with(":00.0"),
          "NVML was given a malformed PCI address");
  const int index = std::stoi(text.substr(5, 2), nullptr, 16) - 0xa0;
  if (index < 0 || index >= count()) return Status{6};
  return nvmlDeviceGetHandleByIndex_v2(unsigned(index), device);
}

Status nvmlDeviceGetIndex(Device device, unsigned* index) {
  *index = unsigned(index_of(device));
  return Status{0};
}

Status nvmlDeviceGetName(Device device, char* name, unsigned length) {
  index_of(device);
  return answer_text(name, length, "stand-in device (not a GPU)");
}

Status nvmlDeviceGetUUID(Device device, char* uuid, unsigned length) {
  return answer_text(uuid, length, uuid_of(index_of(device)));
}

Status nvmlDeviceGetSerial(Device device, char* serial, unsigned length) {
  return answer_text(serial, length, "stand-in-" + std::to_string(index_of(device)));
}

Status nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  *pci = pci_of(index_of(device));
  return Status{0};
}

Status nvmlDeviceGetCudaComputeCapability(Device device, int* major, int* minor) {
  *minor = 0;
  return answer(device, major, capability());
}

Status nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  *pending = 0;
  return answer(device, current, has(device, "mig"));
}

Status nvmlDeviceGetMemoryInfo_v2(Device device, Memory* memory) {
  require(memory->version == (2U << 24U | 40U), "nvmlMemory_v2_t has the wrong version");
  memory->reserved = 600ULL << 20U;
  return answer(device, &memory->used, has(device, "busy_unseen") ? 8ULL << 30U : 1ULL << 20U);
}

Status nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* processes, void* list) {
  require(*processes == 0 && list == nullptr, "the stand-in only counts processes");
  const bool has_job =
      has(device, "busy") || (has(device, "busy_later") && device->process_reads++ > 0);
  const Status status = answer(device, processes, has_job || is_loaded(device));
  return status == Status{0} && *processes > 0 ? Status{7} : status;
}

Status nvmlDeviceGetTotalEccErrors(Device device, int uncorrected, int lifetime,
                                   unsigned long long* errors) {
  return answer(device, errors,
                uncorrected == 0 || lifetime == 1 ? 40
                : has(device, "ecc")              ? 2
                                                  : 0);
}

Status nvmlDeviceGetRemappedRows(Device device, unsigned* corrected, unsigned* uncorrected,
                                 unsigned* pending, unsigned* failed) {
  *corrected = 3;
  *uncorrected = 1;
  *pending = has(device, "remap_pending") ? 1 : 0;
  return answer(device, failed, has(device, "remap_failed"));
}

// Under its older name alone, which every driver has.
Status nvmlDeviceGetCurrentClocksThrottleReasons(Device device, unsigned long long* reasons) {
  const unsigned loaded = 0x4U | (has(device, "thermal") ? 0x48U : 0) |
                          (has(device, "power_brake") ? 0x88U : 0) |
                          (has(device, "software_thermal") ? 0x20U : 0);
  return answer(device, reasons, is_loaded(device) ? loaded : 0x1U);
}

Status nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* width) {
  return answer(device, width, has(device, "narrow_slot") ? 8 : 16);
}

Status nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* width) {
  const bool is_narrow = has(device, "pcie_narrow") || has(device, "narrow_slot") ||
                         (has(device, "narrow_when_idle") && !is_loaded(device));
  return answer(device, width, is_narrow ? 8 : 16);
}

Status nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) {
  const auto highest = setting("STANDIN_PCIE_GENERATION", 0);
  return answer(device, generation, highest, highest > 0);
}

Status nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  const Status status = nvmlDeviceGetMaxPcieLinkGeneration(device, generation);
  if (has(device, "pcie_slow")) *generation = 3;
  if (!is_loaded(device)) *generation = 1;
  return status;
}

Status nvmlDeviceGetPcieReplayCounter(Device device, unsigned* replays) {
  index_of(device);
  return answer(device, replays, counter(device, device->replay_reads, "pcie_replays", 900));
}

Status nvmlDeviceGetNvLinkState(Device device, unsigned link, int* is_active) {
  require(link < link_count(), "NVML was asked for a link that does not exist");
  return answer(device, is_active, is_link_up(device, link));
}

Status nvmlDeviceGetNvLinkRemoteDeviceType(Device device, unsigned link, int* type) {
  require(link < link_count() && is_link_up(device, link), "a link that is down has no far end");
  return answer(device, type, setting("STANDIN_NVSWITCH", 1) != 0 ? 2 : 0);
}

// Without a switch, neighbours are bridged in pairs.
Status nvmlDeviceGetNvLinkRemotePciInfo_v2(Device device, unsigned /*link*/, PciInfo* pci) {
  return answer(device, pci, pci_of(index_of(device) ^ 1));
}

Status nvmlDeviceGetFieldValues(Device device, int fields, FieldValue* values) {
  index_of(device);
  for (int i = 0; i < fields; ++i) values[i].status = read_field(device, values[i]);
  return Status{0};
}

Status nvmlDeviceGetGpuFabricInfoV(Device device, FabricInfo* fabric) {
  require(fabric->version == (2U << 24U | 36U), "nvmlGpuFabricInfo_v2_t has the wrong version");
  fabric->status = has(device, "fabric_failed") ? Status{999} : Status{0};
  fabric->health = has(device, "fabric_degraded") ? 0x1 : 0xaa;
  const bool has_fabric = link_count() > 0 && capability() >= 9;
  return answer(device, &fabric->state, has(device, "fabric_starting") ? 2 : has_fabric ? 3 : 0);
}

Status nvmlEventSetCreate(EventSet* set) {
  count();
  const std::lock_guard lock(global<Library>().mutex);
  *set = *global<Library>().event_sets.insert(new EventSetHandle).first;
  return Status{0};
}

Status nvmlDeviceRegisterEvents(Device device, unsigned long long types, EventSet set) {
  require_live(set);
  if (has(device, "unsupported")) return Status{3};
  if ((types & 0x8U) != 0) set->device = device;
  return Status{0};
}

// The Xid comes after the first look, as if during the run.
Status nvmlEventSetWait_v2(EventSet set, Event* event, unsigned timeout_ms) {
  require_live(set);
  require(timeout_ms == 0, "a wait for NVML's events would block");
  if (set->device == nullptr || !has(set->device, "xid") || ++set->waits != 2) return Status{10};
  *event = {set->device, 0x8, static_cast<unsigned long long>(setting("STANDIN_XID", 119))};
  return Status{0};
}

Status nvmlEventSetFree(EventSet set) {
  require_live(set);
  const std::lock_guard lock(global<Library>().mutex);
  global<Library>().event_sets.erase(set);
  delete set;
  return Status{0};
}

}  // extern "C"
