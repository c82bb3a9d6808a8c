#include "collectives/devices/cuda/gpus.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

std::string_view advice_for(CUresult start_failure) {
  switch (start_failure) {
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return "The driver's library and kernel module have different versions. Reboot after a "
             "driver upgrade, and remove any CUDA compat folder from LD_LIBRARY_PATH.";
    case CUDA_ERROR_SYSTEM_NOT_READY:
      return "On a host with NVSwitch, start nvidia-fabricmanager.";
    default:
      return "Run nvidia-smi, and check that the nvidia-uvm module is loaded.";
  }
}

[[noreturn]] void reject_no_gpu() {
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    throw EnvironmentError(
        "no GPU is visible with CUDA_VISIBLE_DEVICES='{}'. Unset it, or list GPUs that exist.",
        valid_utf8(visible));
  }
  throw EnvironmentError(
      "no GPU is visible to the NVIDIA driver. Check nvidia-smi, and that the job or container "
      "was given GPUs.");
}

/// As nvidia-smi writes it.
std::string format_uuid(const CUuuid& uuid) {
  std::string text = "GPU";
  for (std::size_t i = 0; i < sizeof uuid.bytes; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[i]));
  }
  return text;
}

}  // namespace

int count_visible_gpus(const CudaApi& cuda) {
  const CUresult started = cuda.init(0);
  if (started == CUDA_ERROR_NO_DEVICE || started == CUDA_ERROR_INVALID_DEVICE) reject_no_gpu();
  if (started != CUDA_SUCCESS) {
    throw EnvironmentError("the NVIDIA driver failed to start: {}. {}", cuda.describe(started),
                           advice_for(started));
  }
  int count = 0;
  cuda.check(cuda.device_count(&count), "count the GPUs");
  if (count == 0) reject_no_gpu();
  return count;
}

CUdevice gpu_at(const CudaApi& cuda, int ordinal) {
  CUdevice device = 0;
  cuda.check(cuda.device_at(&device, ordinal), "find a GPU");
  return device;
}

Gpu describe_gpu(const CudaApi& cuda, CUdevice device) {
  constexpr int kTextBytes = 256;
  std::array<char, kTextBytes> name{};
  std::array<char, kTextBytes> pci_address{};
  CUuuid uuid{};
  std::size_t memory_bytes = 0;
  cuda.check(cuda.device_name(name.data(), kTextBytes, device), "read a GPU's name");
  cuda.check(cuda.device_pci_address(pci_address.data(), kTextBytes, device),
             "read a GPU's PCI address");
  cuda.check(cuda.device_uuid(&uuid, device), "read a GPU's UUID");
  cuda.check(cuda.device_memory(&memory_bytes, device), "read a GPU's memory size");
  return {.name = name.data(),
          .uuid = format_uuid(uuid),
          .pci_address = lowercase(pci_address.data()),
          .driver = kernel_driver_version().value_or("CUDA " + format_cuda_version(cuda.version)),
          .memory_bytes = memory_bytes};
}

std::optional<std::string> kernel_driver_version() {
  if (auto version = read_small_file("/sys/module/nvidia/version")) return version;
  // "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar ..."
  const std::string banner = read_small_file("/proc/driver/nvidia/version").value_or("");
  for (const std::string_view word : split(banner, ' ')) {
    if (word.find('.') != word.npos && word.find_first_not_of("0123456789.") == word.npos) {
      return std::string(word);
    }
  }
  return std::nullopt;
}

}  // namespace collbench
