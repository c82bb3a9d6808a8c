#include "collectives/devices/cuda/cuda_context.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace collbench {

CudaContext::CudaContext(const CudaApi& api, CUdevice gpu) : cuda(api), gpu_(gpu) {
  // The primary context is the one that a library's own CUDA runtime will use.
  cuda.check(cuda.retain_context(&context_, gpu), "open the GPU, which another job may be using");
  attach();
}

void CudaContext::attach() const { cuda.check(cuda.set_context(context_), "select the GPU"); }

CUstream CudaContext::new_stream() const {
  CUstream stream = nullptr;
  cuda.check(cuda.create_stream(&stream, CU_STREAM_NON_BLOCKING), "create a stream");
  return stream;
}

CUstream CudaContext::add_queue_stream() { return queue_streams_.emplace_back(new_stream()); }

void CudaContext::remove_queue_stream(CUstream stream) noexcept {
  release_when_idle([this, stream] {
    std::erase(queue_streams_, stream);
    cuda.destroy_stream(stream);
  });
}

void CudaContext::reject_call() {
  throw CommunicationError("the GPU's work was stopped after an earlier failure.");
}

void CudaContext::check_for_errors() const {
  if (error_check_) error_check_();
}

bool CudaContext::is_done(CUresult query_result) {
  // Also once the work is done: an abort ends kernels early, and what they leave means nothing.
  check_for_errors();
  if (query_result == CUDA_ERROR_NOT_READY) return false;
  failed_ |= query_result != CUDA_SUCCESS;
  cuda.check(query_result, "run queued work");
  return true;
}

template <class Query>
void CudaContext::wait_for(const Query& query) {
  for (const Backoff backoff; !is_done(query());) backoff.pause();
}

void CudaContext::wait_for_stream(CUstream stream) {
  wait_for([&] { return cuda.query_stream(stream); });
  run_releases();
}

void CudaContext::wait_for_event(CUevent event) {
  wait_for([&] { return cuda.query_event(event); });
}

void CudaContext::release_when_idle(Task release) noexcept {
  releases_.push_back(std::move(release));
  run_releases();
}

void CudaContext::run_releases() noexcept {
  if (releases_.empty()) return;
  const std::lock_guard lock(calls_mutex_);
  const auto is_idle = [&](CUstream stream) { return cuda.query_stream(stream) == CUDA_SUCCESS; };
  if (failed_ || stopped_ || holds_ > 0 || !std::ranges::all_of(queue_streams_, is_idle)) return;
  for (const Task& release : std::exchange(releases_, {})) release();
}

std::shared_ptr<CUgraphExec_st> CudaContext::own(CUgraphExec graph) {
  const std::lock_guard lock(calls_mutex_);
  graphs_.insert(graph);
  return {graph, [self = shared_from_this()](CUgraphExec dropped) {
            self->release_when_idle([&context = *self, dropped] {
              context.cuda.destroy_instance(dropped);
              context.graphs_.erase(dropped);
            });
          }};
}

void CudaContext::destroy_graphs() noexcept {
  const std::lock_guard lock(calls_mutex_);
  for (CUgraphExec graph : std::exchange(graphs_, {})) cuda.destroy_instance(graph);
}

void CudaContext::close() {
  guarded([&] {
    stop();
    cuda.check(cuda.release_context(gpu_), "close the GPU");
  });
}

void Backoff::pause() const {
  using namespace std::chrono_literals;
  if (Clock::now() - start_ < 50ms) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(100us);
  }
}

}  // namespace collbench
