#pragma once

#include <cuda.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "collectives/core/shared_library.hpp"

namespace collbench {

// A member named `member`, with the header's type for `name`, bound to the symbol `name` spelled
// as here: the header's macros would pick versions that a CUDA 12 driver lacks.
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared
#define COLLBENCH_CUDA(member, name) \
  decltype(&(name)) member = library.require<decltype(name)>(#name)
// NOLINTEND(bugprone-macro-parentheses)

/// The driver API. Unlike the runtime API, it serves drivers older than the headers.
struct CudaApi {
  /// Throws EnvironmentError when there is no driver, or one older than CUDA 12.
  static CudaApi load();

  std::string describe(CUresult result) const;
  /// Throws EnvironmentError. `doing` completes "CUDA failed to ...".
  void check(CUresult result, std::string_view doing) const;

  SharedLibrary library;
  int version;

  COLLBENCH_CUDA(init, cuInit);
  COLLBENCH_CUDA(error_name, cuGetErrorName);
  COLLBENCH_CUDA(error_string, cuGetErrorString);

  COLLBENCH_CUDA(device_count, cuDeviceGetCount);
  COLLBENCH_CUDA(device_at, cuDeviceGet);
  COLLBENCH_CUDA(device_name, cuDeviceGetName);
  COLLBENCH_CUDA(device_uuid, cuDeviceGetUuid_v2);
  COLLBENCH_CUDA(device_pci_address, cuDeviceGetPCIBusId);
  COLLBENCH_CUDA(device_memory, cuDeviceTotalMem_v2);
  COLLBENCH_CUDA(device_attribute, cuDeviceGetAttribute);

  COLLBENCH_CUDA(retain_context, cuDevicePrimaryCtxRetain);
  COLLBENCH_CUDA(release_context, cuDevicePrimaryCtxRelease_v2);
  COLLBENCH_CUDA(set_context, cuCtxSetCurrent);

  COLLBENCH_CUDA(memory_info, cuMemGetInfo_v2);
  COLLBENCH_CUDA(allocate, cuMemAlloc_v2);
  COLLBENCH_CUDA(free, cuMemFree_v2);
  COLLBENCH_CUDA(allocate_pinned, cuMemHostAlloc);
  COLLBENCH_CUDA(free_pinned, cuMemFreeHost);
  COLLBENCH_CUDA(copy_to_device, cuMemcpyHtoDAsync_v2);
  COLLBENCH_CUDA(copy_to_host, cuMemcpyDtoHAsync_v2);
  COLLBENCH_CUDA(copy_on_device, cuMemcpyDtoDAsync_v2);
  COLLBENCH_CUDA(set_bytes, cuMemsetD8Async);

  COLLBENCH_CUDA(create_stream, cuStreamCreate);
  COLLBENCH_CUDA(destroy_stream, cuStreamDestroy_v2);
  COLLBENCH_CUDA(query_stream, cuStreamQuery);
  COLLBENCH_CUDA(drain_stream, cuStreamSynchronize);

  COLLBENCH_CUDA(wait_for_event, cuStreamWaitEvent);
  COLLBENCH_CUDA(launch_host_function, cuLaunchHostFunc);
  COLLBENCH_CUDA(create_event, cuEventCreate);
  COLLBENCH_CUDA(destroy_event, cuEventDestroy_v2);
  COLLBENCH_CUDA(record_event, cuEventRecordWithFlags);
  COLLBENCH_CUDA(query_event, cuEventQuery);
  COLLBENCH_CUDA(elapsed_ms, cuEventElapsedTime);

  COLLBENCH_CUDA(begin_capture, cuStreamBeginCapture_v2);
  COLLBENCH_CUDA(end_capture, cuStreamEndCapture);
  COLLBENCH_CUDA(destroy_graph, cuGraphDestroy);
  COLLBENCH_CUDA(instantiate_graph, cuGraphInstantiateWithFlags);
  COLLBENCH_CUDA(upload_graph, cuGraphUpload);
  COLLBENCH_CUDA(launch_graph, cuGraphLaunch);
  COLLBENCH_CUDA(destroy_instance, cuGraphExecDestroy);
};

#undef COLLBENCH_CUDA

/// "12.4" for 12040.
std::string format_cuda_version(int version);

inline CUdeviceptr device_address(const std::byte* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

}  // namespace collbench
