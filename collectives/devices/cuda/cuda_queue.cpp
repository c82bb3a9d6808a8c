#include "collectives/devices/cuda/cuda_queue.hpp"

#include <bit>
#include <thread>

namespace collbench {

CudaEvent::CudaEvent(CudaContext& context) : context_(context) {
  context.cuda.check(context.cuda.create_event(&event_, CU_EVENT_DEFAULT), "create an event");
}

// Unlike freeing memory, this does not wait for the GPU.
CudaEvent::~CudaEvent() {
  if (!context_.is_stopped()) context_.cuda.destroy_event(event_);
}

bool CudaEvent::is_reached() const { return context_.is_done(context_.cuda.query_event(event_)); }

Microseconds CudaEvent::since(const Event& earlier) const {
  context_.wait_for_event(event_);
  float milliseconds = 0;
  context_.cuda.check(context_.cuda.elapsed_ms(&milliseconds, handle_of(earlier), event_),
                      "measure the time between two events");
  return std::chrono::duration<double, std::milli>(milliseconds);
}

void CudaQueue::write(std::byte* target, std::size_t bytes, const Producer& produce) {
  wait();
  staging_.write(target, bytes, produce);
}

void CudaQueue::read(const std::byte* source, std::size_t bytes, const Consumer& consume) {
  wait();
  staging_.read(source, bytes, consume);
}

// A copy of pageable memory blocks until the stream's earlier work is done, and no error can end
// that. So these two first wait for the stream, which does check for errors.

void CudaQueue::upload(std::byte* target, std::span<const std::byte> source) {
  wait();
  if (source.empty()) return;
  cuda_.check(cuda_.copy_to_device(device_address(target), source.data(), source.size(), stream_),
              "copy to the GPU");
  wait();
}

void CudaQueue::download(std::span<std::byte> target, const std::byte* source) {
  wait();
  if (target.empty()) return;
  cuda_.check(cuda_.copy_to_host(target.data(), device_address(source), target.size(), stream_),
              "copy from the GPU");
  wait();
}

void CudaQueue::copy(std::byte* target, const std::byte* source, std::size_t bytes) {
  if (bytes == 0 || target == source) return;
  cuda_.check(cuda_.copy_on_device(device_address(target), device_address(source), bytes, stream_),
              "copy on the GPU");
}

void CudaQueue::set(std::byte* target, std::byte value, std::size_t bytes) {
  if (bytes == 0) return;
  cuda_.check(cuda_.set_bytes(device_address(target), std::to_integer<unsigned char>(value), bytes,
                              stream_),
              "set GPU memory");
}

// A host function holds up its stream, but uses none of the GPU's processors.
void CudaQueue::delay(Microseconds duration) {
  using std::chrono::nanoseconds;
  const CUhostFn sleep = [](void* count) {
    std::this_thread::sleep_for(nanoseconds(std::bit_cast<nanoseconds::rep>(count)));
  };
  const nanoseconds::rep count = std::chrono::duration_cast<nanoseconds>(duration).count();
  cuda_.check(cuda_.launch_host_function(stream_, sleep, std::bit_cast<void*>(count)),
              "queue a delay");
}

void CudaQueue::record(Event& event) {
  // A captured event records no time unless it is marked as external.
  const unsigned flags = capturing_ ? CU_EVENT_RECORD_EXTERNAL : CU_EVENT_RECORD_DEFAULT;
  cuda_.check(cuda_.record_event(CudaEvent::handle_of(event), stream_, flags), "record an event");
}

void CudaQueue::wait_for(const Event& event) {
  cuda_.check(cuda_.wait_for_event(stream_, CudaEvent::handle_of(event), 0),
              "make one stream wait for another");
}

void CudaQueue::wait() { context_.wait_for_stream(stream_); }

CUgraph CudaQueue::record_graph(const Work& work) {
  // Thread-local, because NCCL's own threads go on making calls that a capture forbids.
  cuda_.check(cuda_.begin_capture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
              "start a graph capture");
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

Queue::Work CudaQueue::capture(const Work& work) {
  wait();
  // An abort must find every graph that holds a communicator, so no abort may run meanwhile.
  const auto graph = context_.guarded([&] {
    CUgraph recorded = record_graph(work);
    CUgraphExec instance = nullptr;
    const CUresult result = cuda_.instantiate_graph(&instance, recorded, 0);
    cuda_.destroy_graph(recorded);
    cuda_.check(result, "instantiate a graph");
    return context_.own(instance);
  });
  cuda_.check(context_.guarded([&] { return cuda_.upload_graph(graph.get(), stream_); }),
              "upload a graph");
  return [this, graph] {
    cuda_.check(context_.guarded([&] { return cuda_.launch_graph(graph.get(), stream_); }),
                "launch a graph");
  };
}

}  // namespace collbench
