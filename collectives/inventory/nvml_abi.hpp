#pragma once

#include <array>
#include <cstdint>

// The part of NVML's binary interface that collbench calls, so that a build without nvml.h can
// read GPU health. tests/standins/nvml_abi_test.cpp compares it with that header.

namespace collbench::nvml {

enum class Status : int {
  success = 0,
  insufficient_size = 7,
  insufficient_power = 8,
  irq_issue = 11,
  function_not_found = 13,
  gpu_is_lost = 15,
  reset_required = 16,
  unknown = 999,
};

using Device = struct DeviceHandle*;
using EventSet = struct EventSetHandle*;

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

enum class Field : unsigned {
  nvlink_flit_crc_errors = 38,  // this and the next three: all links of a GPU before Hopper
  nvlink_data_crc_errors = 45,
  nvlink_replays = 52,
  nvlink_recoveries = 59,
  nvlink_count = 91,
  link_replays = 161,  // this and the next two: one link of Hopper
  link_recoveries = 162,
  link_crc_errors = 163,
  link_state = 165,
  link_receive_errors = 208,  // this and the next: one link from Blackwell on
  link_recovery_events = 215,
  recovery_action = 230,
};

enum class ValueType : int { uint32 = 1, ulong = 2, uint64 = 3 };

struct FieldValue {
  Field field;
  unsigned scope;
  long long timestamp, latency_us;
  ValueType type;
  Status status;
  union {
    unsigned uint32;
    unsigned long long uint64;
  } value;
};

struct FabricInfo {
  unsigned version = sizeof(FabricInfo) | 2U << 24U;
  std::array<unsigned char, 16> cluster;
  Status status;
  unsigned clique;
  unsigned char state;
  unsigned health;
};

struct Memory {
  unsigned version = sizeof(Memory) | 2U << 24U;
  unsigned long long total, reserved, free, used;
};

struct Event {
  Device device;
  unsigned long long type, data;
  unsigned gpu_instance, compute_instance;
};

inline constexpr unsigned long long kXidEvent = 0x8;
inline constexpr unsigned long long kIdle = 0x1;
inline constexpr unsigned long long kHardwareSlowdown = 0x8;
inline constexpr unsigned long long kSoftwareThermal = 0x20;
inline constexpr unsigned long long kHardwareThermal = 0x40;
inline constexpr unsigned long long kPowerBrake = 0x80;
inline constexpr int kUncorrected = 1;
inline constexpr int kVolatile = 0;
inline constexpr int kSwitch = 2;
inline constexpr unsigned kLinkActive = 1;
inline constexpr unsigned kLinkAsleep = 2;  // a healthy link that saves power while it is idle
inline constexpr unsigned char kNoFabric = 0;
inline constexpr unsigned char kFabricComplete = 3;
inline constexpr unsigned kFabricBandwidthBits = 0x3;
inline constexpr unsigned kFabricBandwidthDegraded = 1;

/// Calls `X(symbol, parameter types...)` for each function that returns a Status.
#define COLLBENCH_NVML_FUNCTIONS(X)                                                \
  X(nvmlInit_v2, void)                                                             \
  X(nvmlDeviceGetCount_v2, unsigned*)                                              \
  X(nvmlDeviceGetHandleByIndex_v2, unsigned, Device*)                              \
  X(nvmlDeviceGetHandleByPciBusId_v2, const char*, Device*)                        \
  X(nvmlDeviceGetIndex, Device, unsigned*)                                         \
  X(nvmlDeviceGetName, Device, char*, unsigned)                                    \
  X(nvmlDeviceGetUUID, Device, char*, unsigned)                                    \
  X(nvmlDeviceGetSerial, Device, char*, unsigned)                                  \
  X(nvmlDeviceGetVbiosVersion, Device, char*, unsigned)                            \
  X(nvmlDeviceGetPciInfo_v3, Device, PciInfo*)                                     \
  X(nvmlDeviceGetCudaComputeCapability, Device, int*, int*)                        \
  X(nvmlDeviceGetMigMode, Device, unsigned*, unsigned*)                            \
  X(nvmlDeviceGetMemoryInfo_v2, Device, Memory*)                                   \
  X(nvmlDeviceGetComputeRunningProcesses_v3, Device, unsigned*, void*)             \
  X(nvmlDeviceGetTotalEccErrors, Device, int, int, unsigned long long*)            \
  X(nvmlDeviceGetRemappedRows, Device, unsigned*, unsigned*, unsigned*, unsigned*) \
  X(nvmlDeviceGetCurrentClocksThrottleReasons, Device, unsigned long long*)        \
  X(nvmlDeviceGetCurrentClocksEventReasons, Device, unsigned long long*)           \
  X(nvmlDeviceGetCurrPcieLinkWidth, Device, unsigned*)                             \
  X(nvmlDeviceGetCurrPcieLinkGeneration, Device, unsigned*)                        \
  X(nvmlDeviceGetMaxPcieLinkWidth, Device, unsigned*)                              \
  X(nvmlDeviceGetMaxPcieLinkGeneration, Device, unsigned*)                         \
  X(nvmlDeviceGetPcieReplayCounter, Device, unsigned*)                             \
  X(nvmlDeviceGetNvLinkState, Device, unsigned, int*)                              \
  X(nvmlDeviceGetNvLinkRemoteDeviceType, Device, unsigned, int*)                   \
  X(nvmlDeviceGetNvLinkRemotePciInfo_v2, Device, unsigned, PciInfo*)               \
  X(nvmlDeviceGetFieldValues, Device, int, FieldValue*)                            \
  X(nvmlDeviceGetGpuFabricInfoV, Device, FabricInfo*)                              \
  X(nvmlEventSetCreate, EventSet*)                                                 \
  X(nvmlDeviceRegisterEvents, Device, unsigned long long, EventSet)                \
  X(nvmlEventSetWait_v2, EventSet, Event*, unsigned)                               \
  X(nvmlEventSetFree, EventSet)

}  // namespace collbench::nvml
