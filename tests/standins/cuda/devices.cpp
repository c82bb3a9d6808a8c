// The stand-in driver's devices, contexts and settings.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "state.hpp"

struct CUctx_st {
  int device = -1;
  std::atomic<int> users = 0;
};

namespace standin {
namespace {

struct Driver {
  std::atomic<bool> started = false;
  std::vector<int> visible;
  CUctx_st context;

  std::mutex mutex;
  std::map<std::string, int, std::less<>> alive;
};

CUcontext& thread_context() {
  thread_local CUcontext context = nullptr;  // NOLINT(*-avoid-non-const-global-variables)
  return context;
}

std::vector<std::string> list_in(const char* variable) {
  const char* text = std::getenv(variable);
  std::istringstream stream(text != nullptr ? text : "");
  std::vector<std::string> items;
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

std::vector<int> visible_devices() {
  const auto installed = static_cast<int>(setting("STANDIN_DEVICES", 8));
  std::vector<int> devices;
  if (std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) {
    for (int device = 0; device < installed; ++device) devices.push_back(device);
  }
  for (const std::string& item : list_in("CUDA_VISIBLE_DEVICES")) {
    int device = 0;
    while (device < installed && item != std::to_string(device) && item != uuid_of(device)) {
      ++device;
    }
    if (device == installed) break;
    devices.push_back(device);
  }
  return devices;
}

int physical(CUdevice device) {
  const Driver& driver = global<Driver>();
  require(driver.started, "a device was used before cuInit");
  require(device >= 0 && device < std::ssize(driver.visible), "a device that does not exist");
  return driver.visible[static_cast<std::size_t>(device)];
}

}  // namespace

void misuse(std::string_view what) {
  std::fputs(("stand-in: misuse: " + std::string(what) + "\n").c_str(), stderr);
  _exit(kMisuseExitCode);
}

std::int64_t setting(const char* variable, std::int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr && *text != '\0' ? std::stoll(text) : otherwise;
}

bool injects(std::string_view fault) {
  return std::ranges::count(list_in("STANDIN_FAULT"), fault) > 0 &&
         injects_on(current_device(), fault);
}

bool injects_on(int device, std::string_view fault) {
  if (std::ranges::count(list_in("STANDIN_FAULT"), fault) == 0) return false;
  const std::vector<std::string> adapters = list_in("STANDIN_FAULT_ADAPTER");
  if (adapters.empty()) return setting("STANDIN_FAULT_DEVICE", 0) == device;
  return std::ranges::any_of(adapters, [](const std::string& adapter) {
    return list_in("NCCL_IB_HCA") == std::vector{"=" + adapter};
  });
}

bool has_context(int device) {
  const CUctx_st& context = global<Driver>().context;
  return context.users > 0 && context.device == device;
}

std::string uuid_of(int device) {
  std::array<char, 48> text{};
  std::snprintf(text.data(), text.size(), "GPU-00000000-0000-0000-0000-%012x", device);
  return text.data();
}

void log(std::string_view event) {
  const char* path = std::getenv("STANDIN_LOG");
  if (path == nullptr) return;
  const std::string line =
      std::to_string(global<Driver>().context.device) + " " + std::string(event) + "\n";
  const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  require(write(file, line.data(), line.size()) > 0, "STANDIN_LOG cannot be written");
  close(file);
}

int current_device() {
  const CUctx_st* context = thread_context();
  require(context != nullptr, "a call was made by a thread with no current context");
  require(context->users > 0, "a context was used after its release");
  return context->device;
}

void count_alive(std::string_view what, int change) {
  Driver& driver = global<Driver>();
  const std::lock_guard lock(driver.mutex);
  driver.alive[std::string(what)] += change;
}

}  // namespace standin

using namespace standin;

CUresult cuInit(unsigned int /*flags*/) {
  if (const auto error = setting("STANDIN_INIT_ERROR", 0)) return static_cast<CUresult>(error);
  Driver& driver = global<Driver>();
  if (!driver.started) driver.visible = visible_devices();
  driver.started = !driver.visible.empty();
  return driver.started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = static_cast<int>(setting("STANDIN_DRIVER_VERSION", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult /*error*/, const char** pStr) {
  *pStr = "CUDA_ERROR_STAND_IN";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** pStr) {
  *pStr = "an error of the stand-in driver";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  if (!global<Driver>().started) return CUDA_ERROR_NOT_INITIALIZED;
  *count = static_cast<int>(global<Driver>().visible.size());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  physical(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  physical(dev);
  std::snprintf(name, static_cast<std::size_t>(len), "stand-in device (not a GPU)");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice dev) {
  *uuid = {};
  uuid->bytes[15] = static_cast<char>(physical(dev));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* pciBusId, int len, CUdevice dev) {
  std::snprintf(pciBusId, static_cast<std::size_t>(len), "0000:%02X:00.0", 0xA0 + physical(dev));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  physical(dev);
  if (attrib != CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return CUDA_ERROR_NOT_SUPPORTED;
  *pi = static_cast<int>(setting("STANDIN_COMPUTE_CAPABILITY", 9));
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  CUctx_st& context = global<Driver>().context;
  require(context.users == 0 || context.device == physical(dev), "one process opened two devices");
  context.device = physical(dev);
  ++context.users;
  *pctx = &context;
  log("context opened");
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev) {
  Driver& driver = global<Driver>();
  require(driver.context.users > 0 && driver.context.device == physical(dev),
          "a context was released that was not retained");
  if (--driver.context.users > 0) return CUDA_SUCCESS;
  const std::lock_guard lock(driver.mutex);
  for (const auto& [what, count] : driver.alive) require(count == 0, "leaked " + what);
  log("context closed");
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  thread_context() = ctx;
  return CUDA_SUCCESS;
}
