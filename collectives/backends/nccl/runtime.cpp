#include "collectives/backends/nccl/runtime.hpp"

#include <thread>
#include <utility>

namespace collbench::nccl {

using namespace std::chrono_literals;

Runtime::Runtime(const CudaApi& cuda_api, const NcclApi& nccl_api, CUdevice gpu)
    : cuda(cuda_api), nccl(nccl_api), gpu_(gpu) {
  // The primary context is the one that NCCL's own CUDA runtime will use.
  cuda.check(cuda.retain_context(&context_, gpu), "open the GPU, which another job may be holding");
  attach();
  stream_ = new_stream();
}

CUstream Runtime::new_stream() const {
  CUstream stream = nullptr;
  cuda.check(cuda.create_stream(&stream, CU_STREAM_NON_BLOCKING), "make a stream");
  return stream;
}

void Runtime::attach() const { cuda.check(cuda.set_context(context_), "select the GPU"); }

void Runtime::reject_aborted() {
  throw CommunicationError("NCCL was stopped after an earlier failure.");
}

ncclResult_t Runtime::state_of(ncclComm_t comm) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t asked = guarded([&] { return nccl.async_error(comm, &state); });
  return asked == ncclSuccess ? state : asked;
}

void Runtime::settle(ncclComm_t comm, ncclResult_t result, std::string_view doing) {
  for (const Backoff backoff; result == ncclInProgress; backoff.pause()) result = state_of(comm);
  if (result == ncclSuccess) return;
  failed_ = true;
  nccl.raise(result, doing);
}

void Runtime::check_groups() {
  guarded([&] {
    for (ncclComm_t comm : groups_) settle(comm, state_of(comm), "complete a collective");
  });
}

template <class Query>
void Runtime::wait_for(const Query& query) {
  for (const Backoff backoff;; backoff.pause()) {
    const CUresult result = query();
    // Also once the work is done: an abort ends kernels early, and what they leave means nothing.
    check_groups();
    if (result == CUDA_SUCCESS) return;
    if (result == CUDA_ERROR_NOT_READY) continue;
    failed_ = true;
    cuda.check(result, "run queued work");
  }
}

void Runtime::wait_for_stream() {
  wait_for([&] { return cuda.query_stream(stream_); });
  run_releases();
}

void Runtime::wait_for_event(CUevent event) {
  wait_for([&] { return cuda.query_event(event); });
}

void Runtime::release_when_idle(Task release) noexcept {
  releases_.push_back(std::move(release));
  if (!failed_ && !aborted_ && cuda.query_stream(stream_) == CUDA_SUCCESS) run_releases();
}

void Runtime::run_releases() noexcept {
  if (releases_.empty()) return;
  const std::lock_guard call(calling_);
  if (const std::lock_guard lock(books_); failed_ || aborted_ || aborting_ > 0) return;
  for (const Task& release : std::exchange(releases_, {})) release();
}

ncclComm_t Runtime::join_group(const ncclUniqueId& id, int size, int rank) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 1;  // otherwise every call starts a thread, which would be timed
  ncclComm_t comm = nullptr;
  issue(comm, "make a communicator", [&] {
    const ncclResult_t result = nccl.init(&comm, size, id, rank, &config);
    const std::lock_guard lock(books_);
    if (!is_failure(result)) groups_.push_back(comm);
    return result;
  });
  return comm;
}

std::shared_ptr<CUgraphExec_st> Runtime::own(CUgraphExec graph) {
  const std::lock_guard lock(books_);
  graphs_.insert(graph);
  return {graph, [self = shared_from_this()](CUgraphExec dropped) {
            self->release_when_idle([&runtime = *self, dropped] {
              runtime.cuda.destroy_instance(dropped);
              const std::lock_guard books(runtime.books_);
              runtime.graphs_.erase(dropped);
            });
          }};
}

void Runtime::close_apart(ncclComm_t comm, CUstream own_stream, bool healthy) noexcept {
  const int aborts = healthy ? 0 : 1;
  const std::lock_guard lock(books_);
  if (aborted_) return;
  ++closing_;
  aborting_ += aborts;
  std::thread([self = weak_from_this().lock(), comm, own_stream, healthy, aborts] {
    self->cuda.set_context(self->context_);
    // A send is complete once NCCL holds the data. Destroying delivers it; aborting drops it.
    (healthy ? self->nccl.destroy : self->nccl.abort)(comm);
    self->cuda.drain_stream(own_stream);
    self->cuda.destroy_stream(own_stream);
    const std::lock_guard books(self->books_);
    --self->closing_;
    self->aborting_ -= aborts;
    self->closed_.notify_all();
  }).detach();
}

bool Runtime::await_closings() {
  std::unique_lock lock(books_);
  return closed_.wait_for(lock, 1s, [&] { return closing_ == 0; });
}

void Runtime::finish(const Task& free_rest) {
  const bool links_closed = await_closings();
  wait_for_stream();
  if (failed_ || !links_closed) return abort();

  // Every rank made its groups in one order, and so ends them in one order.
  while (!groups_.empty()) {
    ncclComm_t comm = groups_.back();
    issue(comm, "finalize a communicator", [&] { return nccl.finalize(comm); });
    const ncclResult_t destroyed = guarded([&] {
      std::unique_lock books(books_);
      groups_.pop_back();
      books.unlock();
      return nccl.destroy(comm);
    });
    if (is_failure(destroyed)) nccl.raise(destroyed, "destroy a communicator");
  }
  free_rest();
  guarded([&] {
    aborted_ = true;  // nothing is left to abort, or to call
    cuda.check(cuda.destroy_stream(stream_), "destroy a stream");
    cuda.check(cuda.release_context(gpu_), "close the GPU");
  });
}

void Runtime::abort() noexcept {
  if (aborted_.exchange(true)) return;
  cuda.set_context(context_);

  // Inside a group, NCCL 2.22 and later stop a communicator's work at once, which also brings
  // back a thread that is stuck in a call, and free it only at the group's end.
  const bool frees_later = nccl.version >= NCCL_VERSION(2, 22, 0);
  std::unique_lock call(calling_, 100ms);
  if (!call && !frees_later) call.lock();

  std::unique_lock books(books_);
  const std::vector<ncclComm_t> groups = groups_;
  books.unlock();
  const auto abort_groups = [&] {
    for (ncclComm_t comm : groups) nccl.abort(comm);
  };

  if (frees_later) {
    nccl.group_start();
    abort_groups();
  }
  if (!call) call.lock();
  // Freeing a communicator waits until every graph that captured it is gone.
  books.lock();
  const std::set<CUgraphExec> graphs = std::exchange(graphs_, {});
  books.unlock();
  for (CUgraphExec graph : graphs) cuda.destroy_instance(graph);
  if (frees_later) {
    nccl.group_end();
  } else {
    abort_groups();
  }
}

void Backoff::pause() const {
  if (Clock::now() - start_ < 50ms) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(100us);
  }
}

}  // namespace collbench::nccl
