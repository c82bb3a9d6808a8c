#include "collectives/backends/mpi/mpi_communicator.hpp"

#include <cstring>
#include <vector>

#include "collectives/backends/cpu/arithmetic.hpp"
#include "collectives/backends/cpu/cpu_communicator.hpp"

namespace collbench {
namespace {

int narrow(std::size_t count) { return static_cast<int>(count); }

struct Blocks {
  std::vector<int> counts;
  std::vector<int> offsets;

  const Blocks& assign(Communicator::Counts elements) {
    counts.clear();
    offsets.clear();
    int offset = 0;
    for (const std::size_t count : elements) {
      offsets.push_back(offset);
      offset += counts.emplace_back(narrow(count));
    }
    return *this;
  }
};

class MpiCommunicator final : public CpuCommunicator {
 public:
  MpiCommunicator(MPI_Comm comm, const MpiNames& names, Device& device, int rank, int size)
      : CpuCommunicator(device, rank, size), comm_(comm), names_(names) {}

  void all_reduce(In in, Out out, std::size_t count, DataType type, ReduceOp op) override {
    check(MPI_Allreduce(unless(in == out, in), out, narrow(count), names_.type(type),
                        names_.op(type, op), comm_),
          "MPI_Allreduce");
    finish_reduction(out, count, type, op, size());
  }

  void reduce(In in, Out out, std::size_t count, DataType type, ReduceOp op, int root) override {
    const bool is_root = rank() == root;
    check(MPI_Reduce(unless(is_root && in == out, in), is_root ? out : nullptr, narrow(count),
                     names_.type(type), names_.op(type, op), root, comm_),
          "MPI_Reduce");
    if (is_root) finish_reduction(out, count, type, op, size());
  }

  void broadcast(In in, Out out, std::size_t count, DataType type, int root) override {
    check(MPI_Bcast(rank() == root ? const_cast<Out>(in) : out, narrow(count), names_.type(type),
                    root, comm_),
          "MPI_Bcast");
  }

  void reduce_scatter(In in, Out out, std::size_t count, DataType type, ReduceOp op) override {
    // In place, MPI leaves the result at the start of the buffer and not in this rank's block.
    const bool in_place = is_own_block(out, in, count, type);
    Out result = in_place ? const_cast<Out>(in) : out;
    check(MPI_Reduce_scatter_block(unless(in_place, in), result, narrow(count), names_.type(type),
                                   names_.op(type, op), comm_),
          "MPI_Reduce_scatter_block");
    if (result != out) std::memcpy(out, result, count * size_of(type));
    finish_reduction(out, count, type, op, size());
  }

  void all_gather(In in, Out out, std::size_t count, DataType type) override {
    check(MPI_Allgather(unless(is_own_block(in, out, count, type), in), narrow(count),
                        names_.type(type), out, narrow(count), names_.type(type), comm_),
          "MPI_Allgather");
  }

  void gather(In in, Out out, std::size_t count, DataType type, int root) override {
    const bool in_place = rank() == root && is_own_block(in, out, count, type);
    check(MPI_Gather(unless(in_place, in), narrow(count), names_.type(type), out, narrow(count),
                     names_.type(type), root, comm_),
          "MPI_Gather");
  }

  void scatter(In in, Out out, std::size_t count, DataType type, int root) override {
    const bool in_place = rank() == root && is_own_block(out, in, count, type);
    check(MPI_Scatter(in, narrow(count), names_.type(type), in_place ? MPI_IN_PLACE : out,
                      narrow(count), names_.type(type), root, comm_),
          "MPI_Scatter");
  }

  void all_to_all(In in, Out out, std::size_t count, DataType type) override {
    check(MPI_Alltoall(in, narrow(count), names_.type(type), out, narrow(count), names_.type(type),
                       comm_),
          "MPI_Alltoall");
  }

  void all_gather_varlen(In in, Out out, Counts counts, DataType type) override {
    const Blocks& blocks = received_.assign(counts);
    check(
        MPI_Allgatherv(in, blocks.counts[static_cast<std::size_t>(rank())], names_.type(type), out,
                       blocks.counts.data(), blocks.offsets.data(), names_.type(type), comm_),
        "MPI_Allgatherv");
  }

  void all_to_all_varlen(In in, Counts sent, Out out, Counts received, DataType type) override {
    const Blocks& from = sent_.assign(sent);
    const Blocks& to = received_.assign(received);
    check(MPI_Alltoallv(in, from.counts.data(), from.offsets.data(), names_.type(type), out,
                        to.counts.data(), to.offsets.data(), names_.type(type), comm_),
          "MPI_Alltoallv");
  }

  void send_recv(In in, int to, Out out, int from, std::size_t count, DataType type) override {
    check(MPI_Sendrecv(in, narrow(count), names_.type(type), to, 0, out, narrow(count),
                       names_.type(type), from, 0, comm_, MPI_STATUS_IGNORE),
          "MPI_Sendrecv");
  }

  void barrier() override { check(MPI_Barrier(comm_), "MPI_Barrier"); }

 private:
  static const void* unless(bool in_place, In in) { return in_place ? MPI_IN_PLACE : in; }

  MPI_Comm comm_;
  const MpiNames& names_;
  Blocks sent_;  // kept, so that a call allocates nothing
  Blocks received_;
};

}  // namespace

std::unique_ptr<Communicator> make_mpi_communicator(MPI_Comm comm, const MpiNames& names,
                                                    Device& device, int rank, int size) {
  return std::make_unique<MpiCommunicator>(comm, names, device, rank, size);
}

}  // namespace collbench
