#include "collectives/backends/nccl/cuda_device.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace collbench::nccl {

CudaDevice::CudaDevice(std::shared_ptr<Runtime> runtime, std::size_t threads)
    : runtime_(std::move(runtime)),
      cuda_(runtime_->cuda),
      stream_(runtime_->stream()),
      staging_(*runtime_, threads) {}

Buffer CudaDevice::owning(void* memory, Runtime::Task release) const {
  return {static_cast<std::byte*>(memory),
          [runtime = runtime_, release = std::move(release)](std::byte*) {
            runtime->release_when_idle(release);
          }};
}

void CudaDevice::reject_size(std::size_t bytes) const {
  throw OutOfMemory("a buffer of {} does not fit in the GPU's memory, of which {} is free",
                    format_bytes(bytes), format_bytes(free_bytes()));
}

Buffer CudaDevice::allocate(std::size_t bytes) {
  wait();
  CUdeviceptr address = 0;
  const CUresult result = cuda_.allocate(&address, std::max<std::size_t>(bytes, 1));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) reject_size(bytes);
  cuda_.check(result, "allocate GPU memory");
  return owning(std::bit_cast<void*>(address), [&cuda = cuda_, address] { cuda.free(address); });
}

Buffer CudaDevice::allocate_registered(std::size_t bytes, ncclComm_t comm) {
  wait();
  const NcclApi& nccl = runtime_->nccl;
  bytes = std::max<std::size_t>(bytes, 1);
  void* memory = nullptr;
  // NCCL's answer to a full GPU is the same as to any other CUDA error.
  const ncclResult_t result = nccl.allocate(&memory, bytes);
  if (result == ncclUnhandledCudaError) reject_size(bytes);
  if (result != ncclSuccess) nccl.raise(result, "allocate GPU memory");

  void* registration = nullptr;
  runtime_->issue(comm, "register a buffer",
                  [&] { return nccl.register_buffer(comm, memory, bytes, &registration); });
  return owning(memory, [&nccl, comm, memory, registration] {
    if (registration != nullptr) nccl.deregister_buffer(comm, registration);
    nccl.free(memory);
  });
}

void CudaDevice::write(std::byte* target, std::size_t bytes, const Producer& produce) {
  wait();
  staging_.write(target, bytes, produce);
}

void CudaDevice::read(const std::byte* source, std::size_t bytes, const Consumer& consume) {
  wait();
  staging_.read(source, bytes, consume);
}

// A copy of pageable memory blocks behind the stream's work, beyond the reach of an error, so
// these two wait first.

void CudaDevice::upload(std::byte* target, std::span<const std::byte> source) {
  wait();
  if (source.empty()) return;
  cuda_.check(cuda_.copy_to_device(device_address(target), source.data(), source.size(), stream_),
              "copy to the GPU");
  wait();
}

void CudaDevice::download(std::span<std::byte> target, const std::byte* source) {
  wait();
  if (target.empty()) return;
  cuda_.check(cuda_.copy_to_host(target.data(), device_address(source), target.size(), stream_),
              "copy from the GPU");
  wait();
}

void CudaDevice::copy(std::byte* target, const std::byte* source, std::size_t bytes) {
  if (bytes == 0 || target == source) return;
  cuda_.check(cuda_.copy_on_device(device_address(target), device_address(source), bytes, stream_),
              "copy on the GPU");
}

void CudaDevice::set(std::byte* target, std::byte value, std::size_t bytes) {
  if (bytes == 0) return;
  cuda_.check(cuda_.set_bytes(device_address(target), std::to_integer<unsigned char>(value), bytes,
                              stream_),
              "set GPU memory");
}

void CudaDevice::reserve_marks(std::size_t count) {
  while (marks_.size() < count) {
    CUevent event = nullptr;
    cuda_.check(cuda_.create_event(&event, CU_EVENT_DEFAULT), "make an event");
    marks_.push_back(event);
  }
}

void CudaDevice::mark(std::size_t slot) {
  // A captured event records no time unless it is marked as external.
  const unsigned flags = capturing_ ? CU_EVENT_RECORD_EXTERNAL : CU_EVENT_RECORD_DEFAULT;
  cuda_.check(cuda_.record_event(marks_.at(slot), stream_, flags), "record an event");
}

Microseconds CudaDevice::between(std::size_t from, std::size_t to) {
  runtime_->wait_for_event(marks_.at(to));
  float milliseconds = 0;
  cuda_.check(cuda_.elapsed_ms(&milliseconds, marks_.at(from), marks_.at(to)), "time two events");
  return std::chrono::duration<double, std::milli>(milliseconds);
}

CUgraph CudaDevice::record(const Work& work) {
  // Thread-local, because NCCL's own threads go on making calls that a capture forbids.
  cuda_.check(cuda_.begin_capture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "start a capture");
  capturing_ = true;
  CUgraph graph = nullptr;
  const auto end = [&] {
    capturing_ = false;
    return cuda_.end_capture(stream_, &graph);
  };
  try {
    work();
  } catch (...) {
    if (end() == CUDA_SUCCESS) cuda_.destroy_graph(graph);
    throw;
  }
  cuda_.check(end(), "capture a graph");
  return graph;
}

Device::Work CudaDevice::capture(const Work& work) {
  wait();
  // An abort must find every graph that holds a communicator, so it is kept away throughout.
  const auto graph = runtime_->guarded([&] {
    CUgraph recorded = record(work);
    CUgraphExec instance = nullptr;
    const CUresult result = cuda_.instantiate_graph(&instance, recorded, 0);
    cuda_.destroy_graph(recorded);
    cuda_.check(result, "instantiate a graph");
    return runtime_->own(instance);
  });
  cuda_.check(runtime_->guarded([&] { return cuda_.upload_graph(graph.get(), stream_); }),
              "upload a graph");
  return [this, graph] {
    cuda_.check(runtime_->guarded([&] { return cuda_.launch_graph(graph.get(), stream_); }),
                "launch a graph");
  };
}

std::size_t CudaDevice::free_bytes() const {
  std::size_t free = 0;
  std::size_t total = 0;
  cuda_.check(cuda_.memory_info(&free, &total), "size the GPU's free memory");
  return free;
}

void CudaDevice::free() {
  for (CUevent event : std::exchange(marks_, {})) {
    cuda_.check(cuda_.destroy_event(event), "destroy an event");
  }
  staging_.free();
}

}  // namespace collbench::nccl
