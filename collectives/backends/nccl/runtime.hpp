#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "collectives/backends/nccl/nccl_api.hpp"
#include "collectives/core/units.hpp"
#include "collectives/devices/cuda/cuda_api.hpp"

namespace collbench::nccl {

/// One rank's GPU, its stream, and what is alive on them. It keeps the rules of failure:
///
/// - A collective has no time-out, so waiting means polling, with an eye on NCCL's errors.
/// - Freeing waits for every kernel on the GPU, so nothing is freed while one may be stuck.
/// - Aborting frees a communicator, so it must not overlap a call that uses it.
///
/// Only `abort` may be called by a second thread.
class Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  using Task = std::function<void()>;

  Runtime(const CudaApi& cuda_api, const NcclApi& nccl_api, CUdevice gpu);

  const CudaApi cuda;
  const NcclApi nccl;

  CUstream stream() const { return stream_; }
  CUstream new_stream() const;
  /// Makes the GPU current for the calling thread.
  void attach() const;

  /// Makes an NCCL or graph call while keeping `abort` away. Throws once that has begun.
  template <class Call>
  auto guarded(const Call& call) {
    const std::lock_guard lock(calling_);
    if (aborted_) reject_aborted();
    return call();
  }

  /// Makes an NCCL call on `comm`, and returns once its work is on the stream. `comm` is read
  /// after the call, which may be the one that makes it. Throws, and nothing is freed from then on.
  template <class Call>
  void issue(const ncclComm_t& comm, std::string_view doing, const Call& call) {
    const ncclResult_t result = guarded(call);
    if (result != ncclSuccess) settle(comm, result, doing);
  }

  ncclResult_t state_of(ncclComm_t comm);

  void wait_for_stream();
  void wait_for_event(CUevent event);

  /// Runs `release` now if the GPU is idle, else when it next is, or never after a failure.
  void release_when_idle(Task release) noexcept;

  /// Joins a group that works on `stream()`. Its errors end any wait from then on.
  ncclComm_t join_group(const ncclUniqueId& id, int size, int rank);
  /// Takes a graph, which must be destroyed before the communicators that it captured.
  std::shared_ptr<CUgraphExec_st> own(CUgraphExec graph);

  /// Ends a communicator that works on a stream of its own, on another thread, as that may wait
  /// for its peer. One that is not `healthy` is aborted.
  void close_apart(ncclComm_t comm, CUstream own_stream, bool healthy) noexcept;
  /// Waits a moment for `close_apart`, and says whether everything has closed.
  bool await_closings();

  /// Ends the groups in order, calls `free_rest`, and gives up the GPU.
  void finish(const Task& free_rest);
  void abort() noexcept;

 private:
  [[noreturn]] static void reject_aborted();
  void settle(ncclComm_t comm, ncclResult_t result, std::string_view doing);
  template <class Query>
  void wait_for(const Query& query);
  void check_groups();
  void run_releases() noexcept;

  CUdevice gpu_;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  std::vector<Task> releases_;
  bool failed_ = false;

  std::recursive_timed_mutex calling_;
  std::atomic<bool> aborted_ = false;

  std::mutex books_;  // guards what follows, and is never held across a call that can block
  std::vector<ncclComm_t> groups_;
  std::set<CUgraphExec> graphs_;
  int closing_ = 0;
  int aborting_ = 0;  // those of `closing_` whose kernel may still be running
  std::condition_variable closed_;
};

/// Paces a polling loop: it spins at first, for the sake of short waits, and then sleeps.
class Backoff {
 public:
  void pause() const;

 private:
  Clock::time_point start_ = Clock::now();
};

}  // namespace collbench::nccl
