#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "collectives/core/units.hpp"
#include "collectives/devices/cuda/cuda_api.hpp"

namespace collbench {

/// One rank's GPU and the streams of its queues. It keeps three rules for failures:
///
/// - A collective has no time-out, so a wait polls, and asks the library for errors as it does.
/// - Freeing waits for every kernel on the GPU, so nothing is freed while one may be stuck.
/// - An abort frees communicators and graphs, so it must not overlap a call that uses them.
///
/// A second thread may use `attach`, `hold_releases` and the calls for an abort.
class CudaContext : public std::enable_shared_from_this<CudaContext> {
 public:
  using Task = std::function<void()>;

  CudaContext(const CudaApi& api, CUdevice gpu);

  const CudaApi cuda;

  /// Makes the GPU current for the calling thread.
  void attach() const;
  CUstream new_stream() const;

  /// A stream that must be idle before anything is freed.
  CUstream add_queue_stream();
  void remove_queue_stream(CUstream stream) noexcept;

  /// Makes a library or graph call while no abort can run. Throws once one has begun.
  template <class Call>
  auto guarded(const Call& call) {
    const std::lock_guard lock(calls_mutex_);
    if (stopped_) reject_call();
    return call();
  }

  /// `check` throws when the library has failed, which ends any wait.
  void set_error_check(Task check) { error_check_ = std::move(check); }
  void check_for_errors() const;

  /// Takes the result of a query of a stream or an event. Throws when the work has failed.
  bool is_done(CUresult query_result);
  void wait_for_stream(CUstream stream);
  void wait_for_event(CUevent event);

  /// Nothing is freed from now on.
  void note_failure() { failed_ = true; }
  bool has_failed() const { return failed_; }

  /// Runs `release` now if the GPU is idle, else when it next is, or never after a failure.
  void release_when_idle(Task release) noexcept;

  /// Counts the kernels on other streams that may be stuck.
  void hold_releases(int change) { holds_ += change; }

  /// Takes a graph, which must be destroyed before the communicators that it captured.
  std::shared_ptr<CUgraphExec_st> own(CUgraphExec graph);

  void close();

  // For an abort.

  /// Refuses all later calls. False if that was done before.
  bool stop() { return !stopped_.exchange(true); }
  bool is_stopped() const { return stopped_; }
  std::recursive_timed_mutex& calls_mutex() { return calls_mutex_; }
  void destroy_graphs() noexcept;
  void attach_without_check() const noexcept { cuda.set_context(context_); }

 private:
  [[noreturn]] static void reject_call();
  template <class Query>
  void wait_for(const Query& query);
  void run_releases() noexcept;

  CUdevice gpu_;
  CUcontext context_ = nullptr;
  std::vector<CUstream> queue_streams_;
  Task error_check_;
  std::vector<Task> releases_;
  bool failed_ = false;
  std::atomic<int> holds_ = 0;
  std::atomic<bool> stopped_ = false;
  std::recursive_timed_mutex calls_mutex_;
  std::set<CUgraphExec> graphs_;  // under `calls_mutex_`
};

/// Paces a polling loop: it spins at first, for the sake of short waits, and then sleeps.
class Backoff {
 public:
  void pause() const;

 private:
  Clock::time_point start_ = Clock::now();
};

}  // namespace collbench
