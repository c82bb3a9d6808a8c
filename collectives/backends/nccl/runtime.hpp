#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "collectives/backends/capabilities.hpp"
#include "collectives/backends/nccl/log_reader.hpp"
#include "collectives/backends/nccl/nccl_api.hpp"
#include "collectives/devices/cuda/cuda_device.hpp"

namespace collbench::nccl {

/// One rank's NCCL communicators and the memory that is registered with them, from their start to
/// their orderly end or their abort. Only `abort` may be called by a second thread.
class Runtime : public std::enable_shared_from_this<Runtime> {
 public:
  /// From then on, an error of a group ends any wait on the device.
  static std::shared_ptr<Runtime> start(CudaDevice& device, const NcclApi& api, int rank);

  Runtime(CudaDevice& cuda_device, const NcclApi& api, int rank)
      : device(cuda_device),
        context(cuda_device.context()),
        nccl(api),
        log(LogReader::start(rank)) {}

  CudaDevice& device;
  const std::shared_ptr<CudaContext> context;
  const NcclApi nccl;
  const std::shared_ptr<LogReader> log;
  bool is_tuning = false;  // then a call that no algorithm can run is no failure

  /// Makes an NCCL call on `comm`, and returns once its work is on the stream. `comm` is read
  /// after the call, which may be the one that makes it. Throws, and nothing is freed from then on.
  template <class Call>
  void issue(const ncclComm_t& comm, std::string_view doing, const Call& call) {
    const ncclResult_t result = context->guarded(call);
    if (result != ncclSuccess) await_result(comm, result, doing);
  }

  ncclResult_t state_of(ncclComm_t comm);

  /// After a failure: throws LimitReached if NCCL has run into one of this host's limits. The
  /// call's own result and last warning are often only a consequence, in another thread.
  void throw_if_limit_reached();

  ncclComm_t join_group(const ncclUniqueId& id, int size, int rank);

  /// Memory from NCCL's allocator, registered with all groups for zero-copy transfers.
  std::byte* allocate_registered(std::size_t bytes, Registration how);

  /// Ends a communicator that works on a stream of its own. That may wait for its peer, so another
  /// thread does it. One that is not `healthy` is aborted.
  void close_link(ncclComm_t comm, CUstream own_stream, bool healthy) noexcept;

  /// Waits a moment for `close_link`, and says whether all links have closed.
  bool await_closed_links();

  /// Ends the groups, and only then frees the registered memory.
  void finish();
  void abort() noexcept;

 private:
  struct Group {
    ncclComm_t comm = nullptr;
    void* registration = nullptr;
  };

  void await_result(ncclComm_t comm, ncclResult_t result, std::string_view doing);
  void check_groups();
  void register_memory(Group& group);

  std::span<std::byte> registered_memory_;
  bool is_window_ = false;

  std::mutex mutex_;  // guards what follows, and is never held across a call that can block
  std::vector<Group> groups_;
  int closing_links_ = 0;
  std::condition_variable link_closed_;
};

}  // namespace collbench::nccl
