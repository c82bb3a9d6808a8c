// For --nccl-library: NCCL's calls, over the library that FAULT_NCCL_LIBRARY names or else the
// loader finds, be it NCCL or its stand-in. Calls that are being captured are left alone.

#include <cuda.h>
#include <dlfcn.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>

#include "engine.hpp"

namespace {

using faults::Block;
using faults::Bytes;
using faults::Call;

void* find_in(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_NOW);
  void* address = handle != nullptr ? dlsym(handle, symbol) : nullptr;
  if (address != nullptr) return address;
  std::fprintf(stderr, "the fault shim cannot load a function: %s\n", dlerror());
  std::abort();
}

const char* wrapped_library() {
  const char* path = std::getenv("FAULT_NCCL_LIBRARY");
  return path != nullptr ? path : "libnccl.so.2";
}

// The wrapped function, looked up once for each place that names it.
#define FROM(library, name)                                                                    \
  [] {                                                                                         \
    static const auto function = reinterpret_cast<decltype(&(name))>(find_in(library, #name)); \
    return function;                                                                           \
  }()
#define NCCL(name) FROM(wrapped_library(), name)
#define CUDA(name) FROM("libcuda.so.1", name)

std::size_t size_of(ncclDataType_t type) {
  if (type == ncclInt64 || type == ncclUint64 || type == ncclFloat64) return 8;
  if (type == ncclInt32 || type == ncclUint32 || type == ncclFloat32) return 4;
  return type == ncclFloat16 || type == ncclBfloat16 ? 2 : 1;
}

/// Returns once a non-blocking communicator's call is on its stream.
ncclResult_t wait_until_queued(ncclResult_t result, ncclComm_t comm) {
  while (result == ncclInProgress) NCCL(ncclCommGetAsyncError)(comm, &result);
  return result;
}

struct NcclCall : Call {
  NcclCall(Kind call_kind, ncclDataType_t type, ncclComm_t call_comm, CUstream call_stream)
      : Call{.kind = call_kind, .element_bytes = size_of(type)},
        comm(call_comm),
        stream(call_stream) {
    NCCL(ncclCommUserRank)(comm, &rank);
    NCCL(ncclCommCount)(comm, &size);
    broadcast = [call_comm, call_stream](const Block& block, int root) {
      wait_until_queued(NCCL(ncclBroadcast)(block.start, block.start, block.bytes, ncclUint8, root,
                                            call_comm, call_stream),
                        call_comm);
    };
    read = [call_stream](const Block& block) {
      Bytes bytes(block.bytes);
      CUDA(cuMemcpyDtoHAsync_v2)(bytes.data(), address_of(block.start), block.bytes, call_stream);
      CUDA(cuStreamSynchronize)(call_stream);
      return bytes;
    };
    write = [call_stream](std::byte* target, const Bytes& bytes) {
      CUDA(cuMemcpyHtoDAsync_v2)(address_of(target), bytes.data(), bytes.size(), call_stream);
      CUDA(cuStreamSynchronize)(call_stream);
    };
  }

  static CUdeviceptr address_of(std::byte* start) { return reinterpret_cast<CUdeviceptr>(start); }

  void takes(const void* buffer, std::size_t count) {
    inputs.emplace_back(buffer, count * element_bytes);
  }

  void gives(const void* buffer, std::size_t count, int source = faults::kReduced) {
    outputs.emplace_back(buffer, count * element_bytes, source);
  }

  template <class Real>
  ncclResult_t make(const Real& real) const {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUDA(cuStreamIsCapturing)(stream, &capture);
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) return real();
    return faults::intercept(*this, [&] { return wait_until_queued(real(), comm); });
  }

  ncclComm_t comm;
  CUstream stream;
};

/// A group's copies run when it ends, and count as one call.
struct Group {
  int depth = 0;
  std::optional<NcclCall> call;
};

Group& group() {
  thread_local Group group;
  return group;
}

/// Makes a copying call as part of a group, having noted its buffers with `describe`.
template <class Describe, class Real>
ncclResult_t copying(ncclDataType_t type, ncclComm_t comm, CUstream stream,
                     const Describe& describe, const Real& real) {
  ncclGroupStart();
  if (!group().call) group().call.emplace(Call::Kind::copy, type, comm, stream);
  describe(*group().call);
  real();
  return ncclGroupEnd();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

ncclResult_t ncclGroupStart() {
  ++group().depth;
  return NCCL(ncclGroupStart)();
}

ncclResult_t ncclGroupEnd() {
  if (--group().depth > 0 || !group().call) return NCCL(ncclGroupEnd)();
  return std::exchange(group().call, std::nullopt)->make(NCCL(ncclGroupEnd));
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const bool is_barrier = in == out && count == 1 && type == ncclUint8 && op == ncclMax;
  NcclCall call(is_barrier ? Call::Kind::barrier : Call::Kind::reduction, type, comm, stream);
  call.takes(in, count);
  call.gives(out, count);
  return call.make([&] { return NCCL(ncclAllReduce)(in, out, count, type, op, comm, stream); });
}

ncclResult_t ncclReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  NcclCall call(Call::Kind::reduction, type, comm, stream);
  call.takes(in, count);
  if (call.rank == root) call.gives(out, count);
  return call.make([&] { return NCCL(ncclReduce)(in, out, count, type, op, root, comm, stream); });
}

ncclResult_t ncclReduceScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  NcclCall call(Call::Kind::reduction, type, comm, stream);
  call.takes(in, count * static_cast<std::size_t>(call.size));
  call.gives(out, count);
  return call.make([&] { return NCCL(ncclReduceScatter)(in, out, count, type, op, comm, stream); });
}

ncclResult_t ncclAllGather(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  NcclCall call(Call::Kind::copy, type, comm, stream);
  call.takes(in, count);
  call.outputs = faults::blocks_by_rank(out, count * call.element_bytes, call.size);
  return call.make([&] { return NCCL(ncclAllGather)(in, out, count, type, comm, stream); });
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  const auto describe = [&](NcclCall& call) {
    if (call.rank == root) call.takes(in, count);
    if (call.rank != root || in != out) call.gives(out, count, root);
  };
  return copying(type, comm, stream, describe, [&] {
    NCCL(ncclBroadcast)(in, out, count, type, root, comm, stream);
  });
}

ncclResult_t ncclSend(const void* in, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return copying(
      type, comm, stream, [&](NcclCall& call) { call.takes(in, count); },
      [&] {
        NCCL(ncclSend)
        (in, count, type, peer, comm, stream);
      });
}

ncclResult_t ncclRecv(void* out, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return copying(
      type, comm, stream, [&](NcclCall& call) { call.gives(out, count, peer); },
      [&] {
        NCCL(ncclRecv)
        (out, count, type, peer, comm, stream);
      });
}

// The rest are passed on as they are.

ncclResult_t ncclGetVersion(int* version) { return NCCL(ncclGetVersion)(version); }
const char* ncclGetErrorString(ncclResult_t result) { return NCCL(ncclGetErrorString)(result); }
const char* ncclGetLastError(ncclComm_t comm) { return NCCL(ncclGetLastError)(comm); }
ncclResult_t ncclGetUniqueId(ncclUniqueId* id) { return NCCL(ncclGetUniqueId)(id); }
ncclResult_t ncclCommFinalize(ncclComm_t comm) { return NCCL(ncclCommFinalize)(comm); }
ncclResult_t ncclCommDestroy(ncclComm_t comm) { return NCCL(ncclCommDestroy)(comm); }
ncclResult_t ncclCommAbort(ncclComm_t comm) { return NCCL(ncclCommAbort)(comm); }
ncclResult_t ncclMemAlloc(void** memory, size_t bytes) { return NCCL(ncclMemAlloc)(memory, bytes); }
ncclResult_t ncclMemFree(void* memory) { return NCCL(ncclMemFree)(memory); }

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  return NCCL(ncclCommInitRankConfig)(comm, size, id, rank, config);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  return NCCL(ncclCommGetAsyncError)(comm, state);
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void* buffer, size_t bytes, void** handle) {
  return NCCL(ncclCommRegister)(comm, buffer, bytes, handle);
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void* handle) {
  return NCCL(ncclCommDeregister)(comm, handle);
}

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void* buffer, size_t bytes,
                                    ncclWindow_t* window, int flags) {
  return NCCL(ncclCommWindowRegister)(comm, buffer, bytes, window, flags);
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t window) {
  return NCCL(ncclCommWindowDeregister)(comm, window);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
