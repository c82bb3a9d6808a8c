#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

/// What the stand-in libcuda offers to the other stand-ins, beside the driver API.
namespace standin {

constexpr int kMisuseExitCode = 86;

/// Says what rule was broken, and ends the process at once.
[[noreturn]] void misuse(std::string_view what);
inline void require(bool holds, std::string_view otherwise) {
  if (!holds) misuse(otherwise);
}

/// The whole number in a variable.
std::int64_t setting(const char* variable, std::int64_t otherwise);
/// Whether STANDIN_FAULT lists the fault, and STANDIN_FAULT_DEVICE is the current device.
bool injects(std::string_view fault);
/// The same for any device. With STANDIN_FAULT_ADAPTER, only where NCCL_IB_HCA names just that.
bool injects_on(int device, std::string_view fault);
/// Appends "DEVICE EVENT" to the file that STANDIN_LOG names.
void log(std::string_view event);

/// The calling thread's device, numbered as if all were visible.
int current_device();
/// Whether this process has opened the device.
bool has_context(int device);
std::string uuid_of(int device);

/// With STANDIN_BUSBW_MBYTES_S, events read a modelled clock, and only this advances it.
void charge_transfer(double bus_bytes);

/// The bytes behind a range of device memory, which must lie within one allocation.
std::byte* host_view(const void* device_memory, std::size_t bytes);
/// Keeps the allocation that holds this address from being freed while the result lives.
std::shared_ptr<const void> hold_allocation(const void* device_memory);

/// Queues work, which runs on another thread once the stream is waited on. If the stream is being
/// captured, the graph keeps `held_by_graph` until it is destroyed.
void enqueue(CUstream stream, std::function<void()> work,
             std::shared_ptr<const void> held_by_graph = nullptr);
/// Later work on `stream` waits for all that `earlier` has now, except in a capture.
void follow(CUstream stream, CUstream earlier);
bool is_idle(CUstream stream);

/// Something that must be given back before the context is, such as "a communicator".
void count_alive(std::string_view what, int change);

}  // namespace standin
