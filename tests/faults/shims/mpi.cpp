// For LD_PRELOAD: MPI's collectives, over its profiling interface.

#include <mpi.h>

#include <csignal>
#include <cstdlib>
#include <string>

#include "engine.hpp"

namespace {

using faults::Block;
using faults::Call;
using faults::intercept;

struct MpiCall : Call {
  MpiCall(Kind call_kind, MPI_Comm comm, MPI_Datatype type) : Call{.kind = call_kind} {
    int type_bytes = 0;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &size);
    PMPI_Type_size(type, &type_bytes);
    element_bytes = static_cast<std::size_t>(type_bytes);
    broadcast = [comm](const Block& block, int root) {
      PMPI_Bcast(block.start, static_cast<int>(block.bytes), MPI_BYTE, root, comm);
    };
  }

  std::size_t bytes(int count) const { return static_cast<std::size_t>(count) * element_bytes; }

  void takes(const void* buffer, int count) {
    if (buffer != MPI_IN_PLACE) inputs.emplace_back(buffer, bytes(count));
  }

  void gives(const void* buffer, int count, int source = faults::kReduced) {
    if (buffer != MPI_IN_PLACE) outputs.emplace_back(buffer, bytes(count), source);
  }

  void gives_blocks(const void* buffer, int count) {
    outputs = faults::blocks_by_rank(buffer, bytes(count), size);
  }

  void gives_blocks(const void* buffer, const int* counts, const int* offsets) {
    for (int source = 0; source < size; ++source) {
      gives(static_cast<const std::byte*>(buffer) + bytes(offsets[source]), counts[source], source);
    }
  }
};

MpiCall reduction(const void* in, const void* out, int count, MPI_Datatype type, MPI_Comm comm) {
  MpiCall call(Call::Kind::reduction, comm, type);
  call.takes(in == MPI_IN_PLACE ? out : in, count);
  return call;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  // `tune` measures Open MPI's default on its first communicator, and each algorithm on another.
  static MPI_Comm const first = comm;
  if (comm != first && std::getenv("FAULT_ONLY_FIRST_COMMUNICATOR") != nullptr) {
    return PMPI_Allreduce(in, out, count, type, op, comm);
  }
  MpiCall call = reduction(in, out, count, type, comm);
  call.gives(out, count);
  return intercept(call, [&] { return PMPI_Allreduce(in, out, count, type, op, comm); });
}

// One that goes wrong is complete when this returns, so that its result can be changed.
int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request* request) {
  MpiCall call = reduction(in, out, count, type, comm);
  call.gives(out, count);
  faults::Injection injection(call);
  const int result = PMPI_Iallreduce(in, out, count, type, op, comm, request);
  if (injection.goes_wrong()) PMPI_Wait(request, MPI_STATUS_IGNORE);
  injection.finish();
  return result;
}

int MPI_Reduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm) {
  MpiCall call = reduction(in, out, count, type, comm);
  if (call.rank == root) call.gives(out, count);
  return intercept(call, [&] { return PMPI_Reduce(in, out, count, type, op, root, comm); });
}

int MPI_Reduce_scatter_block(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  MpiCall call = reduction(in, out, count * size, type, comm);
  call.gives(out, count);
  return intercept(call, [&] { return PMPI_Reduce_scatter_block(in, out, count, type, op, comm); });
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  MpiCall call(Call::Kind::copy, comm, type);
  call.rank == root ? call.takes(buffer, count) : call.gives(buffer, count, root);
  return intercept(call, [&] { return PMPI_Bcast(buffer, count, type, root, comm); });
}

int MPI_Allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int count,
                  MPI_Datatype type, MPI_Comm comm) {
  MpiCall call(Call::Kind::copy, comm, type);
  call.takes(in, count);
  call.gives_blocks(out, count);
  return intercept(call,
                   [&] { return PMPI_Allgather(in, in_count, in_type, out, count, type, comm); });
}

int MPI_Allgatherv(const void* in, int in_count, MPI_Datatype in_type, void* out, const int* counts,
                   const int* offsets, MPI_Datatype type, MPI_Comm comm) {
  MpiCall call(Call::Kind::copy, comm, type);
  call.takes(in, in_count);
  call.gives_blocks(out, counts, offsets);
  return intercept(call, [&] {
    return PMPI_Allgatherv(in, in_count, in_type, out, counts, offsets, type, comm);
  });
}

int MPI_Gather(const void* in, int in_count, MPI_Datatype in_type, void* out, int count,
               MPI_Datatype type, int root, MPI_Comm comm) {
  MpiCall call(Call::Kind::copy, comm, type);
  call.takes(in, count);
  if (call.rank == root) call.gives_blocks(out, count);
  return intercept(
      call, [&] { return PMPI_Gather(in, in_count, in_type, out, count, type, root, comm); });
}

int MPI_Scatter(const void* in, int in_count, MPI_Datatype in_type, void* out, int count,
                MPI_Datatype type, int root, MPI_Comm comm) {
  MpiCall call(Call::Kind::copy, comm, type);
  if (call.rank == root) call.takes(in, count * call.size);
  call.gives(out, count, root);
  return intercept(
      call, [&] { return PMPI_Scatter(in, in_count, in_type, out, count, type, root, comm); });
}

int MPI_Alltoall(const void* in, int in_count, MPI_Datatype in_type, void* out, int count,
                 MPI_Datatype type, MPI_Comm comm) {
  MpiCall call(Call::Kind::copy, comm, type);
  call.takes(in, count * call.size);
  call.gives_blocks(out, count);
  return intercept(call,
                   [&] { return PMPI_Alltoall(in, in_count, in_type, out, count, type, comm); });
}

int MPI_Alltoallv(const void* in, const int* in_counts, const int* in_offsets, MPI_Datatype in_type,
                  void* out, const int* counts, const int* offsets, MPI_Datatype type,
                  MPI_Comm comm) {
  MpiCall call(Call::Kind::copy, comm, type);
  call.takes(in, in_offsets[call.size - 1] + in_counts[call.size - 1]);
  call.gives_blocks(out, counts, offsets);
  return intercept(call, [&] {
    return PMPI_Alltoallv(in, in_counts, in_offsets, in_type, out, counts, offsets, type, comm);
  });
}

int MPI_Sendrecv(const void* in, int in_count, MPI_Datatype in_type, int to, int in_tag, void* out,
                 int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                 MPI_Status* status) {
  MpiCall call(Call::Kind::copy, comm, type);
  call.takes(in, in_count);
  call.gives(out, count, from);
  return intercept(call, [&] {
    return PMPI_Sendrecv(in, in_count, in_type, to, in_tag, out, count, type, from, tag, comm,
                         status);
  });
}

int MPI_Barrier(MPI_Comm comm) {
  return intercept(MpiCall(Call::Kind::barrier, comm, MPI_BYTE),
                   [&] { return PMPI_Barrier(comm); });
}

/// FAULT_STOP_LAUNCHER freezes the mpirun that collbench starts, before it has started a rank.
[[gnu::constructor]] static void stop_launcher() {
  if (std::getenv("FAULT_STOP_LAUNCHER") != nullptr && std::getenv("COLLBENCH_PARENT") != nullptr) {
    std::raise(SIGSTOP);
  }
}

/// FAULT_STOP_AT_END is "before" or "after": when FAULT_RANK freezes in its teardown.
int MPI_Finalize() {
  const auto variable = [](const char* name) {
    return std::string(std::getenv(name) != nullptr ? std::getenv(name) : "");
  };
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::string when =
      variable("FAULT_RANK") == std::to_string(rank) ? variable("FAULT_STOP_AT_END") : "";
  if (when == "before") std::raise(SIGSTOP);
  const int result = PMPI_Finalize();
  if (when == "after") std::raise(SIGSTOP);
  return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
