#include "collectives/devices/cuda/cuda_device.hpp"

#include <algorithm>
#include <bit>
#include <thread>

#include "collectives/devices/cuda/gpus.hpp"

namespace collbench {

CudaDevice::CudaDevice(const CudaApi& cuda, int ordinal, int local_size)
    : handle_(gpu_at(cuda, ordinal)),
      context_(std::make_shared<CudaContext>(cuda, handle_)),
      cuda_(context_->cuda),
      staging_(*context_, staging_threads(local_size)),
      main_queue_(std::make_unique<CudaQueue>(*context_, staging_)) {}

std::optional<Gpu> CudaDevice::gpu() const {
  Gpu gpu = describe_gpu(cuda_, handle_);
  gpu.free_bytes = free_bytes();
  return gpu;
}

int CudaDevice::compute_capability_major() const {
  int major = 0;
  cuda_.check(cuda_.device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle_),
              "read the GPU's compute capability");
  return major;
}

void CudaDevice::reject_size(std::size_t bytes) const {
  throw OutOfMemory("{} of buffers do not fit in the GPU's memory, of which {} is free",
                    format_bytes(bytes), format_bytes(free_bytes()));
}

Buffer CudaDevice::allocate(std::size_t bytes) {
  main_queue_->wait();
  CUdeviceptr address = 0;
  const CUresult result = cuda_.allocate(&address, std::max<std::size_t>(bytes, 1));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) reject_size(bytes);
  cuda_.check(result, "allocate GPU memory");
  return {std::bit_cast<std::byte*>(address), [context = context_, address](std::byte*) {
            context->release_when_idle([&cuda = context->cuda, address] { cuda.free(address); });
          }};
}

std::unique_ptr<Queue> CudaDevice::make_queue() {
  return std::make_unique<CudaQueue>(*context_, staging_);
}

std::unique_ptr<Event> CudaDevice::make_event() { return std::make_unique<CudaEvent>(*context_); }

void CudaDevice::poll() {
  context_->check_for_errors();
  std::this_thread::yield();
}

void CudaDevice::close() {
  if (context_->is_stopped()) return;
  main_queue_->wait();
  main_queue_.reset();
  staging_.free();
  context_->close();
}

std::size_t CudaDevice::free_bytes() const {
  std::size_t free = 0;
  std::size_t total = 0;
  cuda_.check(cuda_.memory_info(&free, &total), "query the GPU's free memory");
  return free;
}

}  // namespace collbench
