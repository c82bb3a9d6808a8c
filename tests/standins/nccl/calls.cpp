// NCCL's calls: their rules are checked here, and their work is queued when the group ends.

#include "calls.hpp"

#include <algorithm>
#include <utility>

#include "algorithms.hpp"
#include "debug.hpp"
#include "transports.hpp"

namespace standin {
namespace {

struct Group {
  int depth = 0;
  ncclResult_t result = ncclSuccess;
  ncclComm_t comm = nullptr;
  CUstream stream = nullptr;
  std::vector<Call> calls;
  std::vector<std::function<void()>> at_end;
};

Group& thread_group() {
  thread_local Group group;
  return group;
}

bool is_reduction(Kind kind) {
  return kind == Kind::all_reduce || kind == Kind::reduce || kind == Kind::reduce_scatter;
}

const std::byte* start_of(Range range) { return static_cast<const std::byte*>(range.start); }

bool overlap(Range a, Range b) {
  return a.bytes > 0 && b.bytes > 0 && start_of(a) < start_of(b) + b.bytes &&
         start_of(b) < start_of(a) + a.bytes;
}

/// In place, the smaller buffer is the whole of the larger, or this rank's block of it.
bool is_in_place(Range a, Range b, int rank) {
  if (a.bytes > b.bytes) std::swap(a, b);
  const std::size_t offset = a.bytes == b.bytes ? 0 : static_cast<std::size_t>(rank) * a.bytes;
  return start_of(a) == start_of(b) + offset;
}

void check_group(const std::vector<Call>& calls, int rank) {
  int unmatched = 0;
  for (const Call& call : calls) {
    const bool to_self = call.signature.kind == Kind::message && call.peer == rank;
    if (to_self) unmatched += call.in.start != nullptr ? 1 : -1;
    for (const Call& other : calls) {
      if (&other == &call) continue;
      const bool stays_put = to_self && other.peer == rank && call.out.start == other.in.start;
      require(!overlap(call.out, other.out) && (!overlap(call.out, other.in) || stays_put),
              "buffers of one group overlap");
    }
  }
  require(unmatched == 0, "a message to self needs its send and its receive in one group");
}

ncclResult_t check_float8(const Signature& signature, int ranks) {
  if (signature.type != ncclFloat8e4m3 && signature.type != ncclFloat8e5m2) return ncclSuccess;
  if (nccl_version() < NCCL_VERSION(2, 24, 0)) {
    return fail(ncclInvalidArgument, "invalid type");
  }
  if (is_reduction(signature.kind) && setting("STANDIN_COMPUTE_CAPABILITY", 9) < 9) {
    return fail(ncclInvalidArgument, "float8 reductions need compute capability 9.0");
  }
  return signature.op == ncclAvg && ranks == 1 ? ncclInvalidArgument : ncclSuccess;
}

/// The ranks of a collective must use the same offsets in a symmetric window. That holds for the
/// buffers that every rank has whole.
std::array<std::ptrdiff_t, 2> window_offsets(const Call& call, ncclComm_t comm) {
  const auto offset = [&](Range range) -> std::ptrdiff_t {
    if (!comm->window) return -1;
    const std::span<const std::byte> memory = comm->window->memory;
    return overlap(range, {memory.data(), memory.size()}) ? start_of(range) - memory.data() : -1;
  };
  const Kind kind = call.signature.kind;
  const bool has_input = is_reduction(kind);
  const bool has_output =
      kind == Kind::all_reduce || kind == Kind::broadcast || kind == Kind::all_gather;
  return {has_input ? offset(call.in) : -1, has_output ? offset(call.out) : -1};
}

/// A fault that libraries have had: min and max take unsigned types for signed ones.
ncclDataType_t type_to_reduce(const Signature& signature) {
  const bool compares = signature.op == ncclMin || signature.op == ncclMax;
  if (!compares || setting("STANDIN_SIGNED_MIN_MAX", 0) == 0) return signature.type;
  if (signature.type == ncclUint8) return ncclInt8;
  if (signature.type == ncclUint32) return ncclInt32;
  return signature.type == ncclUint64 ? ncclInt64 : signature.type;
}

ncclResult_t add(Call call, ncclComm_t comm, CUstream stream) {
  const Signature& signature = call.signature;
  require_ready(comm);
  call.signature.window_offsets = window_offsets(call, comm);
  call.signature.type = type_to_reduce(signature);
  info("COLL", "count " + std::to_string(signature.count) + " sendbuff " +
                   std::to_string(reinterpret_cast<std::uintptr_t>(call.in.start)) + " recvbuff " +
                   std::to_string(reinterpret_cast<std::uintptr_t>(call.out.start)));
  require(signature.op >= ncclSum && signature.op < ncclNumOps, "an unknown op");
  require(
      std::min(signature.root, call.peer) >= 0 && std::max(signature.root, call.peer) < comm->size,
      "a root or a peer outside the communicator");
  for (const Range range : {call.in, call.out}) {
    if (range.bytes == 0) continue;
    host_view(range.start, range.bytes);
    require(reinterpret_cast<std::uintptr_t>(range.start) % size_of(signature.type) == 0,
            "a buffer is not aligned to its elements");
  }
  require(!overlap(call.in, call.out) || is_in_place(call.in, call.out, comm->rank),
          "buffers overlap, but not as an in-place call's do");

  ncclGroupStart();
  Group& group = thread_group();
  require(group.comm == nullptr || (group.comm == comm && group.stream == stream),
          "the stand-in takes one communicator and one stream per group");
  group.comm = comm;
  group.stream = stream;
  if (group.result == ncclSuccess) group.result = comm->state;
  if (group.result == ncclSuccess) group.result = check_float8(signature, comm->size);
  if (group.result == ncclSuccess) group.result = check_algorithm(signature, comm);
  // An empty collective is dropped, but an empty message is not.
  if (signature.count > 0 || signature.kind == Kind::message) group.calls.push_back(call);
  return ncclGroupEnd();
}

/// Returns what a graph that captures these calls must hold for as long as it lives.
std::shared_ptr<const void> register_for_graph(const Group& group) {
  // As GROUP_MAX_RECLAIM_STEPS in NCCL's group.cc.
  constexpr int kGroupsBetweenCleanUps = 11;
  auto& registrations = group.comm->graph_registrations;
  if (++group.comm->groups_ended % kGroupsBetweenCleanUps == 0) {
    registrations.remove_if([](const auto& registration) { return registration.graph.expired(); });
  }
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  cuStreamIsCapturing(group.stream, &capture);
  if (capture == CU_STREAM_CAPTURE_STATUS_NONE) return nullptr;
  const auto graph = std::make_shared<std::shared_ptr<const void>>(group.comm->graph_holders);
  for (const Call& call : group.calls) {
    for (const Range range : {call.in, call.out}) {
      if (range.bytes > 0) registrations.push_back({graph, hold_allocation(range.start)});
    }
  }
  return graph;
}

std::size_t bytes_of(std::size_t count, ncclDataType_t type) { return count * size_of(type); }

std::size_t bytes_of_all(std::size_t count, ncclDataType_t type, ncclComm_t comm) {
  require_ready(comm);
  return bytes_of(count, type) * static_cast<std::size_t>(comm->size);
}

Range on_root(Range range, int root, ncclComm_t comm) {
  require_ready(comm);
  return comm->rank == root ? range : Range{};
}

}  // namespace

bool in_group() { return thread_group().depth > 0; }

void at_group_end(const std::function<void()>& task) {
  if (!in_group()) return task();
  thread_group().at_end.push_back(task);
}

}  // namespace standin

using namespace standin;

ncclResult_t ncclGroupStart() {
  if (thread_group().depth++ == 0) count_alive("an open group", +1);
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  require(in_group(), "a group was ended that was not started");
  if (--thread_group().depth > 0) return ncclSuccess;
  count_alive("an open group", -1);

  Group group = std::exchange(thread_group(), {});
  for (const auto& task : group.at_end) task();
  if (group.result != ncclSuccess || group.calls.empty()) return group.result;

  ncclComm_t comm = group.comm;
  check_group(group.calls, comm->rank);
  if (const ncclResult_t result = connect_transports(comm); result != ncclSuccess) return result;
  const std::shared_ptr<const void> graph = register_for_graph(group);
  const auto launch = [comm, graph, stream = group.stream,
                       work = with_algorithm(comm, work_for(comm, std::move(group.calls)))] {
    // NCCL runs a communicator's calls in order, whatever their streams.
    CUstream earlier = std::exchange(comm->last_stream, stream);
    if (earlier != nullptr && earlier != stream) follow(stream, earlier);
    enqueue(stream, work, graph);
  };
  if (comm->blocking) {
    launch();
    return ncclSuccess;
  }
  comm->launch_at_next_poll = launch;
  return comm->state = ncclInProgress;
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, std::size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  const std::size_t bytes = bytes_of(count, datatype);
  return add({{count, datatype, op, 0, Kind::all_reduce}, {sendbuff, bytes}, {recvbuff, bytes}},
             comm, stream);
}

ncclResult_t ncclReduce(const void* sendbuff, void* recvbuff, std::size_t count,
                        ncclDataType_t datatype, ncclRedOp_t op, int root, ncclComm_t comm,
                        cudaStream_t stream) {
  const std::size_t bytes = bytes_of(count, datatype);
  return add({{count, datatype, op, root, Kind::reduce},
              {sendbuff, bytes},
              on_root({recvbuff, bytes}, root, comm)},
             comm, stream);
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, std::size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  const std::size_t bytes = bytes_of(count, datatype);
  return add({{count, datatype, ncclSum, root, Kind::broadcast},
              on_root({sendbuff, bytes}, root, comm),
              {recvbuff, bytes}},
             comm, stream);
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, std::size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  return add({{recvcount, datatype, op, 0, Kind::reduce_scatter},
              {sendbuff, bytes_of_all(recvcount, datatype, comm)},
              {recvbuff, bytes_of(recvcount, datatype)}},
             comm, stream);
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, std::size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  return add({{sendcount, datatype, ncclSum, 0, Kind::all_gather},
              {sendbuff, bytes_of(sendcount, datatype)},
              {recvbuff, bytes_of_all(sendcount, datatype, comm)}},
             comm, stream);
}

ncclResult_t ncclSend(const void* sendbuff, std::size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  require(sendbuff != nullptr, "a send from a null buffer");
  return add({.signature = {.count = count, .type = datatype, .kind = Kind::message},
              .in = {sendbuff, bytes_of(count, datatype)},
              .peer = peer},
             comm, stream);
}

ncclResult_t ncclRecv(void* recvbuff, std::size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add({.signature = {.count = count, .type = datatype, .kind = Kind::message},
              .out = {recvbuff, bytes_of(count, datatype)},
              .peer = peer},
             comm, stream);
}
