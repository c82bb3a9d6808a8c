#pragma once

#include <nccl.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "collectives/core/shared_library.hpp"

namespace collbench::nccl {

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared
#define COLLBENCH_NCCL(member, name) \
  decltype(&(name)) member = library.require<decltype(name)>(#name)
// NOLINTEND(bugprone-macro-parentheses)

struct NcclApi {
  /// `path` names a file or its folder; when empty, the usual places are searched. Throws
  /// EnvironmentError when there is no NCCL, or one older than 2.18.
  static NcclApi load(const std::string& path);

  std::string describe(ncclResult_t result) const;
  /// Throws EnvironmentError for what this host or its set-up is to blame for, and
  /// CommunicationError for the rest. `doing` completes "NCCL failed to ...".
  [[noreturn]] void raise(ncclResult_t result, std::string_view doing) const;

  SharedLibrary library;
  int version;

  COLLBENCH_NCCL(error_string, ncclGetErrorString);
  COLLBENCH_NCCL(last_error, ncclGetLastError);
  COLLBENCH_NCCL(async_error, ncclCommGetAsyncError);

  COLLBENCH_NCCL(unique_id, ncclGetUniqueId);
  COLLBENCH_NCCL(init, ncclCommInitRankConfig);
  COLLBENCH_NCCL(finalize, ncclCommFinalize);
  COLLBENCH_NCCL(destroy, ncclCommDestroy);
  COLLBENCH_NCCL(abort, ncclCommAbort);

  COLLBENCH_NCCL(group_start, ncclGroupStart);
  COLLBENCH_NCCL(group_end, ncclGroupEnd);
  COLLBENCH_NCCL(all_reduce, ncclAllReduce);
  COLLBENCH_NCCL(reduce, ncclReduce);
  COLLBENCH_NCCL(broadcast, ncclBroadcast);
  COLLBENCH_NCCL(reduce_scatter, ncclReduceScatter);
  COLLBENCH_NCCL(all_gather, ncclAllGather);
  COLLBENCH_NCCL(send, ncclSend);
  COLLBENCH_NCCL(receive, ncclRecv);

  // Null before 2.19, whose header does not declare them either.
  using Allocate = ncclResult_t(void**, std::size_t);
  using Free = ncclResult_t(void*);
  using Register = ncclResult_t(ncclComm_t, void*, std::size_t, void**);
  using Deregister = ncclResult_t(ncclComm_t, void*);
  Allocate* allocate = library.find<Allocate>("ncclMemAlloc");
  Free* free = library.find<Free>("ncclMemFree");
  Register* register_buffer = library.find<Register>("ncclCommRegister");
  Deregister* deregister_buffer = library.find<Deregister>("ncclCommDeregister");

  // Null before 2.27. A window's handle is a pointer too.
  static constexpr int kSymmetricWindow = 1;  // NCCL_WIN_COLL_SYMMETRIC
  using RegisterWindow = ncclResult_t(ncclComm_t, void*, std::size_t, void**, int);
  RegisterWindow* register_window = library.find<RegisterWindow>("ncclCommWindowRegister");
  Deregister* deregister_window = library.find<Deregister>("ncclCommWindowDeregister");
};

#undef COLLBENCH_NCCL

/// Whether a call has failed. NCCL_COMM_BLOCKING can make any call answer ncclInProgress.
constexpr bool is_failure(ncclResult_t result) {
  return result != ncclSuccess && result != ncclInProgress;
}

}  // namespace collbench::nccl
