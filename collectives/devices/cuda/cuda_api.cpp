#include "collectives/devices/cuda/cuda_api.hpp"

#include <fmt/format.h>

namespace collbench {
namespace {

constexpr int kOldestDriver = 12000;

}  // namespace

CudaApi CudaApi::load() {
  std::string problem;
  const auto library = SharedLibrary::open("libcuda.so.1", problem);
  if (!library) {
    throw EnvironmentError(
        "no NVIDIA driver was found ({}). Install the driver, or start the container with its "
        "GPUs.",
        problem);
  }
  int version = 0;
  const CUresult result =
      library->require<decltype(cuDriverGetVersion)>("cuDriverGetVersion")(&version);
  if (result == CUDA_ERROR_STUB_LIBRARY) {
    throw EnvironmentError(
        "{} is the CUDA Toolkit's stub, not a driver. Remove its folder from LD_LIBRARY_PATH.",
        library->path());
  }
  if (version < kOldestDriver) {
    throw EnvironmentError(
        "the NVIDIA driver is too old: it supports CUDA {}, and CUDA {} is needed. Install driver "
        "525 or later.",
        format_cuda_version(version), format_cuda_version(kOldestDriver));
  }
  return {*library, version};
}

std::string CudaApi::describe(CUresult result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (error_name(result, &name) != CUDA_SUCCESS || error_string(result, &text) != CUDA_SUCCESS) {
    return fmt::format("CUDA error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", text, name);
}

void CudaApi::check(CUresult result, std::string_view doing) const {
  if (result == CUDA_SUCCESS) return;
  throw EnvironmentError(
      "CUDA failed to {}: {}. Check the GPU with nvidia-smi, and look for Xid messages in dmesg.",
      doing, describe(result));
}

std::string format_cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace collbench
