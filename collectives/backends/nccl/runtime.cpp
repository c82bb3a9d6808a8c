#include "collectives/backends/nccl/runtime.hpp"

#include <thread>

#include "collectives/backends/tuner.hpp"
#include "collectives/core/text.hpp"

namespace collbench::nccl {

using namespace std::chrono_literals;

std::shared_ptr<Runtime> Runtime::start(CudaDevice& device, const NcclApi& api, int rank) {
  auto runtime = std::make_shared<Runtime>(device, api, rank);
  runtime->context->set_error_check([weak = std::weak_ptr(runtime)] {
    if (const auto self = weak.lock()) self->check_groups();
  });
  return runtime;
}

ncclResult_t Runtime::state_of(ncclComm_t comm) {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t asked = context->guarded([&] { return nccl.async_error(comm, &state); });
  return asked == ncclSuccess ? state : asked;
}

void Runtime::throw_if_limit_reached() {
  LogFacts facts = log->facts();
  facts.read_warning(nccl.last_error(nullptr));
  facts.throw_if_limit_reached();
}

void Runtime::await_result(ncclComm_t comm, ncclResult_t result, std::string_view doing) {
  for (const Backoff backoff; result == ncclInProgress; backoff.pause()) result = state_of(comm);
  if (result == ncclSuccess) return;
  // NCCL finds this while it plans a call, before anything is queued.
  if (result == ncclInvalidUsage && is_tuning &&
      lowercase(nccl.last_error(comm)).find("no algorithm/protocol available") !=
          std::string::npos) {
    throw AlgorithmRefused("NCCL does not support this algorithm for this call on this hardware");
  }
  context->note_failure();
  throw_if_limit_reached();
  nccl.raise(result, doing);
}

void Runtime::check_groups() {
  context->guarded([&] {
    for (const Group& group : groups_) {
      await_result(group.comm, state_of(group.comm), "complete a collective");
    }
  });
}

ncclComm_t Runtime::join_group(const ncclUniqueId& id, int size, int rank) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 1;  // otherwise every call starts a thread, which would be timed
  ncclComm_t comm = nullptr;
  issue(comm, "create a communicator", [&] {
    const ncclResult_t result = nccl.init(&comm, size, id, rank, &config);
    const std::lock_guard lock(mutex_);
    if (!is_failure(result)) groups_.push_back({comm});
    return result;
  });
  if (!registered_memory_.empty()) register_memory(groups_.back());
  return comm;
}

std::byte* Runtime::allocate_registered(std::size_t bytes, Registration how) {
  device.main_queue().wait();
  void* memory = nullptr;
  // NCCL's answer to a full GPU is the same as to any other CUDA error.
  const ncclResult_t result = nccl.allocate(&memory, bytes);
  if (result == ncclUnhandledCudaError) device.reject_size(bytes);
  if (result != ncclSuccess) nccl.raise(result, "allocate GPU memory");
  registered_memory_ = {static_cast<std::byte*>(memory), bytes};
  is_window_ = how == Registration::symmetric;
  for (Group& group : groups_) register_memory(group);
  return registered_memory_.data();
}

void Runtime::register_memory(Group& group) {
  issue(group.comm, "register a buffer", [&] {
    std::byte* const memory = registered_memory_.data();
    const std::size_t bytes = registered_memory_.size();
    return is_window_ ? nccl.register_window(group.comm, memory, bytes, &group.registration,
                                             NcclApi::kSymmetricWindow)
                      : nccl.register_buffer(group.comm, memory, bytes, &group.registration);
  });
}

void Runtime::close_link(ncclComm_t comm, CUstream own_stream, bool healthy) noexcept {
  const int stuck_kernels = healthy ? 0 : 1;
  const std::lock_guard lock(mutex_);
  if (context->is_stopped()) return;
  ++closing_links_;
  context->hold_releases(stuck_kernels);
  std::thread([self = weak_from_this().lock(), comm, own_stream, healthy, stuck_kernels] {
    const CudaApi& cuda = self->context->cuda;
    self->context->attach_without_check();
    // A send is complete once NCCL holds the data. Destroying delivers it; aborting drops it.
    (healthy ? self->nccl.destroy : self->nccl.abort)(comm);
    cuda.drain_stream(own_stream);
    cuda.destroy_stream(own_stream);
    self->context->hold_releases(-stuck_kernels);
    const std::lock_guard closed(self->mutex_);
    --self->closing_links_;
    self->link_closed_.notify_all();
  }).detach();
}

bool Runtime::await_closed_links() {
  std::unique_lock lock(mutex_);
  return link_closed_.wait_for(lock, 1s, [&] { return closing_links_ == 0; });
}

void Runtime::finish() {
  const bool links_closed = await_closed_links();
  device.main_queue().wait();
  if (context->has_failed() || !links_closed) return abort();

  // Every rank made its groups in one order, and so ends them in one order.
  while (!groups_.empty()) {
    const Group group = groups_.back();
    if (group.registration != nullptr) {
      auto* const deregister = is_window_ ? nccl.deregister_window : nccl.deregister_buffer;
      issue(group.comm, "deregister a buffer",
            [&] { return deregister(group.comm, group.registration); });
    }
    issue(group.comm, "finalize a communicator", [&] { return nccl.finalize(group.comm); });
    const ncclResult_t destroyed = context->guarded([&] {
      std::unique_lock lock(mutex_);
      groups_.pop_back();
      lock.unlock();
      return nccl.destroy(group.comm);
    });
    if (is_failure(destroyed)) nccl.raise(destroyed, "destroy a communicator");
  }
  if (!registered_memory_.empty()) nccl.free(registered_memory_.data());
}

void Runtime::abort() noexcept {
  if (!context->stop()) return;
  context->attach_without_check();

  // Inside a group, NCCL 2.22 and later stop a communicator's work at once, which also brings
  // back a thread that is stuck in a call, and free it only at the group's end.
  const bool frees_later = nccl.version >= NCCL_VERSION(2, 22, 0);
  std::unique_lock no_calls(context->calls_mutex(), 100ms);
  if (!no_calls && !frees_later) no_calls.lock();

  std::vector<ncclComm_t> comms;
  std::unique_lock lock(mutex_);
  comms.reserve(groups_.size());
  for (const Group& group : groups_) comms.push_back(group.comm);
  lock.unlock();
  const auto abort_groups = [&] {
    for (ncclComm_t comm : comms) nccl.abort(comm);
  };
  if (frees_later) {
    nccl.group_start();
    abort_groups();
  }
  if (!no_calls) no_calls.lock();

  // Freeing a communicator waits until every graph that captured it is gone.
  context->destroy_graphs();
  if (frees_later) {
    nccl.group_end();
  } else {
    abort_groups();
  }
}

}  // namespace collbench::nccl
