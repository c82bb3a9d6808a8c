// Compares the program's own declarations of NVML with NVIDIA's header, where the build has it.

#include "collectives/inventory/nvml_abi.hpp"

#include <gtest/gtest.h>

#if __has_include(<nvml.h>)
#include <nvml.h>

#include <cstddef>
#include <type_traits>

namespace collbench::nvml {
namespace {

/// A parameter's size, and the size of what it points to where both sides declare that.
template <class Own, class Theirs>
constexpr bool is_passed_alike() {
  using Target = std::remove_pointer_t<Own>;
  constexpr bool kIsOpaque = std::is_same_v<Own, Device> || std::is_same_v<Own, EventSet> ||
                             std::is_void_v<Target> || std::is_same_v<Target, FabricInfo>;
  if constexpr (std::is_pointer_v<Own> && !kIsOpaque) {
    return std::is_pointer_v<Theirs> && sizeof(Target) == sizeof(std::remove_pointer_t<Theirs>);
  }
  return std::is_pointer_v<Own> == std::is_pointer_v<Theirs> && sizeof(Own) == sizeof(Theirs);
}

template <class... Own, class... Theirs>
constexpr bool is_called_alike(Status (*)(Own...), nvmlReturn_t (*)(Theirs...)) {
  return (is_passed_alike<Own, Theirs>() && ...);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

TEST(NvmlAbi, FunctionsTakeTheHeadersParameters) {
#define EXPECT_ALIKE(name, ...)                                                                 \
  EXPECT_TRUE(is_called_alike(std::add_pointer_t<Status(__VA_ARGS__)>(), decltype (&::name)())) \
      << #name;
  COLLBENCH_NVML_FUNCTIONS(EXPECT_ALIKE)
}

TEST(NvmlAbi, StructsHaveTheHeadersLayout) {
  EXPECT_EQ(offsetof(PciInfo, domain), offsetof(nvmlPciInfo_t, domain));
  EXPECT_EQ(offsetof(PciInfo, bus), offsetof(nvmlPciInfo_t, bus));
  EXPECT_EQ(offsetof(PciInfo, device), offsetof(nvmlPciInfo_t, device));
  EXPECT_EQ(offsetof(FieldValue, scope), offsetof(nvmlFieldValue_t, scopeId));
  EXPECT_EQ(offsetof(FieldValue, type), offsetof(nvmlFieldValue_t, valueType));
  EXPECT_EQ(offsetof(FieldValue, status), offsetof(nvmlFieldValue_t, nvmlReturn));
  EXPECT_EQ(offsetof(FieldValue, value), offsetof(nvmlFieldValue_t, value));
  EXPECT_EQ(FabricInfo().version, nvmlGpuFabricInfo_v2);
  EXPECT_EQ(offsetof(FabricInfo, cluster), offsetof(nvmlGpuFabricInfo_v2_t, clusterUuid));
  EXPECT_EQ(offsetof(FabricInfo, status), offsetof(nvmlGpuFabricInfo_v2_t, status));
  EXPECT_EQ(offsetof(FabricInfo, clique), offsetof(nvmlGpuFabricInfo_v2_t, cliqueId));
  EXPECT_EQ(offsetof(FabricInfo, state), offsetof(nvmlGpuFabricInfo_v2_t, state));
  EXPECT_EQ(offsetof(FabricInfo, health), offsetof(nvmlGpuFabricInfo_v2_t, healthMask));
  EXPECT_EQ(Memory().version, nvmlMemory_v2);
  EXPECT_EQ(offsetof(Memory, used), offsetof(nvmlMemory_v2_t, used));
  EXPECT_EQ(offsetof(Event, data), offsetof(nvmlEventData_t, eventData));
}

TEST(NvmlAbi, ConstantsHaveTheHeadersValues) {
#define EXPECT_SAME(own, theirs) \
  EXPECT_EQ(static_cast<long long>(own), static_cast<long long>(theirs))
  EXPECT_SAME(Status::insufficient_size, NVML_ERROR_INSUFFICIENT_SIZE);
  EXPECT_SAME(Status::insufficient_power, NVML_ERROR_INSUFFICIENT_POWER);
  EXPECT_SAME(Status::irq_issue, NVML_ERROR_IRQ_ISSUE);
  EXPECT_SAME(Status::function_not_found, NVML_ERROR_FUNCTION_NOT_FOUND);
  EXPECT_SAME(Status::gpu_is_lost, NVML_ERROR_GPU_IS_LOST);
  EXPECT_SAME(Status::reset_required, NVML_ERROR_RESET_REQUIRED);
  EXPECT_SAME(Status::unknown, NVML_ERROR_UNKNOWN);
  EXPECT_SAME(Field::nvlink_flit_crc_errors, NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL);
  EXPECT_SAME(Field::nvlink_data_crc_errors, NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL);
  EXPECT_SAME(Field::nvlink_replays, NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL);
  EXPECT_SAME(Field::nvlink_recoveries, NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL);
  EXPECT_SAME(Field::nvlink_count, NVML_FI_DEV_NVLINK_LINK_COUNT);
  EXPECT_SAME(Field::link_replays, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY);
  EXPECT_SAME(Field::link_recoveries, NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY);
  EXPECT_SAME(Field::link_crc_errors, NVML_FI_DEV_NVLINK_ERROR_DL_CRC);
  EXPECT_SAME(Field::link_state, NVML_FI_DEV_NVLINK_GET_STATE);
  EXPECT_SAME(Field::link_receive_errors, NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS);
  EXPECT_SAME(Field::link_recovery_events, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS);
  EXPECT_SAME(Field::recovery_action, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
  EXPECT_SAME(ValueType::ulong, NVML_VALUE_TYPE_UNSIGNED_LONG);
  EXPECT_SAME(ValueType::uint64, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
  EXPECT_SAME(kXidEvent, nvmlEventTypeXidCriticalError);
  EXPECT_SAME(kIdle, nvmlClocksEventReasonGpuIdle);
  EXPECT_SAME(kHardwareSlowdown, nvmlClocksThrottleReasonHwSlowdown);
  EXPECT_SAME(kSoftwareThermal, nvmlClocksEventReasonSwThermalSlowdown);
  EXPECT_SAME(kHardwareThermal, nvmlClocksThrottleReasonHwThermalSlowdown);
  EXPECT_SAME(kPowerBrake, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
  EXPECT_SAME(kUncorrected, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
  EXPECT_SAME(kVolatile, NVML_VOLATILE_ECC);
  EXPECT_SAME(kSwitch, NVML_NVLINK_DEVICE_TYPE_SWITCH);
  EXPECT_SAME(kLinkActive, NVML_NVLINK_STATE_ACTIVE);
  EXPECT_SAME(kLinkAsleep, NVML_NVLINK_STATE_SLEEP);
  EXPECT_SAME(kNoFabric, NVML_GPU_FABRIC_STATE_NOT_SUPPORTED);
  EXPECT_SAME(kFabricComplete, NVML_GPU_FABRIC_STATE_COMPLETED);
  EXPECT_SAME(kFabricBandwidthBits, NVML_GPU_FABRIC_HEALTH_MASK_WIDTH_DEGRADED_BW);
  EXPECT_SAME(kFabricBandwidthDegraded, NVML_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE);
}

}  // namespace
}  // namespace collbench::nvml

#else

TEST(NvmlAbi, IsTheHeaders) { GTEST_SKIP() << "set NVML_ROOT to a folder with nvml.h"; }

#endif
